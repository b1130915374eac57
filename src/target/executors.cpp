#include "target/executors.h"

#include <bit>

#include "support/error.h"

namespace ingot::target {
namespace {

void imply(Options& options, const std::string& name, std::string_view value) {
  if (!options.is_given(name)) options.set(name, value);
}

bool has_pools(const Configuration& configuration) {
  return !configuration.pools.workspace.empty() || !configuration.pools.constant.empty() ||
         configuration.passes.get<bool>("tir.usmp.use_workspace_io");
}

void complete_c_interface(Configuration& configuration) {
  Options& executor = configuration.executor;
  if (!configuration.target.is_c) {
    refuse(
        "only --target c has interface-api=c; for native code with a C header, leave it out and use -o "
        "NAME.o");
  }
  imply(executor, "unpacked-api", "true");
  if (!executor.get<bool>("unpacked-api")) {
    refuse("interface-api=c does not work with unpacked-api=false; leave --executor-aot-unpacked-api out");
  }
  if (configuration.runtime.get<bool>("system-lib")) {
    refuse(
        "system-lib lists packed functions, so it does not work with interface-api=c; leave one of them out");
  }
  Pools& pools = configuration.pools;
  // Firmware must own the memory in which it finds the inputs and outputs, or puts the weights.
  if (configuration.passes.get<bool>("tir.usmp.use_workspace_io") && pools.workspace.empty()) {
    pools.workspace.push_back({"arena"});
  }
  if (!executor.get<bool>("link-params") && pools.constant.empty()) pools.constant.push_back({"params"});
}

void check_alignments(const Options& executor) {
  for (const char* name : {"workspace-byte-alignment", "constant-byte-alignment"}) {
    constexpr uint64_t kMostAlignment = 65536;
    const auto bytes = static_cast<uint64_t>(executor.get<int64_t>(name));
    if (!std::has_single_bit(bytes) || bytes > kMostAlignment) {
      refuse("{} must be a power of two up to {}, not {}", name, kMostAlignment, bytes);
    }
  }
}

/// Returns whether it has the C interface.
bool complete_aot(Configuration& configuration) {
  Options& executor = configuration.executor;
  const bool is_firmware = configuration.target.is_c && configuration.uses_crt();
  if (is_firmware && !configuration.runtime.get<bool>("system-lib")) imply(executor, "interface-api", "c");
  if (configuration.writes_mlf()) imply(executor, "link-params", "true");
  check_alignments(executor);
  const auto& interface = executor.get<std::string>("interface-api");
  const bool unpacked = executor.get<bool>("unpacked-api");
  if (!configuration.uses_crt() && (interface != "packed" || unpacked)) {
    refuse(
        "executor aot with interface-api={} and unpacked-api={} does not work with runtime cpp; "
        "interface-api=packed with unpacked-api=false, the default, does, and --target c --runtime crt has "
        "the others",
        interface, unpacked);
  }
  if (interface == "c") {
    complete_c_interface(configuration);
    return true;
  }
  if (configuration.writes_mlf() && !executor.get<bool>("link-params")) {
    refuse(
        "the packed entry point has no argument for the weights; leave link-params out, or use --target c "
        "with interface-api=c, or --executor graph");
  }
  return false;
}

}  // namespace

void complete_executor(Configuration& configuration) {
  const std::string& executor = configuration.executor.kind().name;
  const bool is_c = configuration.target.is_c;
  if (executor == "vm" && configuration.writes_mlf()) {
    refuse("executor vm needs --target llvm and --runtime cpp; for C or runtime crt, use --executor aot");
  }
  if (executor == "graph" && configuration.uses_crt()) imply(configuration.runtime, "system-lib", "true");
  const bool system_lib = configuration.runtime.get<bool>("system-lib");
  if (!is_c && configuration.uses_crt() && !system_lib) {
    refuse(
        "target llvm does not work with runtime crt without system-lib; add --runtime-crt-system-lib=1, or "
        "use --target c for firmware");
  }
  if (!configuration.uses_crt() && system_lib && (is_c || executor != "graph")) {
    refuse(
        "with runtime cpp, system-lib is for --target llvm --executor graph; to link statically, use -o "
        "NAME.a, or "
        "--runtime crt --runtime-crt-system-lib=1");
  }
  const bool has_c_interface = executor == "aot" && complete_aot(configuration);
  if (has_c_interface || !has_pools(configuration)) return;
  if (!is_c)
    refuse("pools and tir.usmp.use_workspace_io are for firmware; use --target c, or leave them out");
  refuse("pools and tir.usmp.use_workspace_io need --executor-aot-interface-api=c, without system-lib");
}

}  // namespace ingot::target
