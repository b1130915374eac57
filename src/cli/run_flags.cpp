#include "cli/run_flags.h"

#include "support/error.h"

namespace ingot::cli {
namespace {

void refuse_rpc(const std::string& /*value*/) {
  refuse(
      "ingot has no RPC server or tracker; use --device ssh://[user@]host[:port], and add ?device=NAME for "
      "anything but that machine's CPU. `ingot tune` takes --device several times, or --device ray for a "
      "cluster");
}

}  // namespace

std::vector<Flag> run_flags(driver::RunRequest& request) {
  using enum driver::FillMode;
  const auto set_fill_mode = [&request](const std::string& name) {
    request.fill_mode = name == "zeros" ? Zeros : name == "ones" ? Ones : Random;
  };
  return {
      {"-i,--inputs", &request.inputs, "An .npz file, keyed by the model's input names"},
      {"--fill-mode",
       set_fill_mode,
       "For inputs that are not given; by default, random",
       "",
       {"random", "zeros", "ones"}},
      {"--device", &request.device,
       "cpu, qemu, micro for a firmware project, ssh://[user@]host[:port] or ray"},
      {"--rpc-tracker,--rpc-key", refuse_rpc},
      {"--threads", &request.threads, "By default, the cores that the device allows"},
      {"--timeout", &request.timeout_seconds, "Seconds that an inference of a C package may take"},
  };
}

}  // namespace ingot::cli
