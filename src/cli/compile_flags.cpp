#include "cli/compile_flags.h"

#include <fmt/format.h>

#include "cli/arguments.h"
#include "driver/list.h"
#include "package/mlf/module.h"

namespace ingot::cli {

std::vector<Flag> CompileFlags::flags() {
  std::vector<Flag> all = {
      {"MODEL", &request_.model.path, "An ONNX or TFLite model"},
      {"--target", &choices_.target,
       "Such as 'llvm -mcpu=haswell' or 'c -mcpu=cortex-m4'; llvm alone is this machine"},
      {"--input-shapes", &input_shapes_, "Sizes for open dimensions: \"name:[1,3,224,224] ...\""},
      {"--model-format", &request_.model.format, "onnx or tflite; by default, from the model's suffix"},
      {"--executor", &choices_.executor,
       "See `ingot list executors`; by default aot, or vm if a size is unbounded"},
      {"--runtime", &choices_.runtime, "See `ingot list runtimes`; by default, from the target"},
      {"--pass-config", &choices_.pass_config, "See `ingot list passes`; repeatable", "NAME=VALUE"},
  };
  for (const std::vector<Flag>& more : {firmware_flags(), registry_flags()})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::vector<Flag> CompileFlags::firmware_flags() {
  target::PoolRequest& pools = choices_.pools;
  std::vector<Flag> all = {
      {"--module-name", &request_.options.module_name, "The <mod> of tvmgen_<mod>_run", "NAME"},
      {"--cross-compiler", &request_.cross_compiler, "Builds a .so, .a or .o file for target c", "PROGRAM"},
      {"--cross-compiler-options", &request_.cross_compiler_options, "More flags for it", "FLAGS"},
      {"--workspace-pools", &pools.workspace, "Memories for activations, best first", "POOL,..."},
      {"--workspace-pools-size-hint-bytes", &pools.workspace_limits, "A hard limit", "POOL:N"},
      {"--workspace-pools-targets", &pools.targets, "Optional, since there is only c", "POOL:c"},
      {"--constant-pools", &pools.constant, "Memories for weights, best first", "POOL,..."},
      {"--constant-pools-size-hint-bytes", &pools.constant_limits, "A hard limit", "POOL:N"},
      {"--pin-tensor", &pools.pins, "Put a tensor in a pool; repeatable", "TENSOR:POOL"},
  };
  for (const std::string speed :
       {"clock-frequency-hz", "read-bandwidth-bytes-per-cycle", "write-bandwidth-bytes-per-cycle",
        "read-latency-cycles", "write-latency-cycles", "target-burst-bytes"}) {
    all.push_back({"--workspace-pools-" + speed, &pool_speeds_});
  }
  for (Flag& flag : all) flag.group = "Firmware";
  return all;
}

std::vector<Flag> CompileFlags::registry_flags() {
  std::vector<Flag> all;
  for (const target::Kind& kind : target::registry()) {
    if (kind.category == target::Category::Pass) continue;
    for (const target::Option& option : kind.options) {
      const std::string flag = kind.flag(option);
      const std::string usual = target::to_string(option.default_value);
      all.push_back({.names = "--" + flag,
                     .value = [this, flag](const std::string& text) { choices_.flags[flag] = text; },
                     .help = option.help,
                     .value_name = driver::value_syntax(option) + (usual.empty() ? "" : "=" + usual),
                     .group = fmt::format("Options of {} {}", name_of(kind.category), kind.name)});
    }
  }
  return all;
}

driver::CompileRequest CompileFlags::request() const {
  driver::CompileRequest request = request_;
  request.model.input_shapes = parse_input_shapes(input_shapes_);
  driver::CompileOptions& options = request.options;
  options.configuration = target::configure(choices_);
  options.module_name = package::mlf::module_name(options.module_name);
  if (!pool_speeds_.empty())
    options.configuration.notices.emplace_back("ingot fills pools in their order, whatever their speeds");
  return request;
}

}  // namespace ingot::cli
