#include "cli/run_flags.h"

namespace ingot::cli {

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
      {"--device", &request.device, "cpu, qemu for a C package, or micro for a firmware project"},
      {"--threads", &request.threads, "By default, the cores that this process may use"},
      {"--timeout", &request.timeout_seconds, "Seconds that an inference of a C package may take"},
  };
}

}  // namespace ingot::cli
