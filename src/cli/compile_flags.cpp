#include "cli/compile_flags.h"

#include <fmt/format.h>

#include "cli/arguments.h"
#include "cli/pass_names.h"
#include "driver/list.h"
#include "driver/tune/records.h"
#include "package/mlf/module.h"

namespace ingot::cli {
namespace {

struct IgnoredFlags {
  std::vector<std::string> names;
  std::string reason;
  bool takes_several = false;
};

const std::vector<IgnoredFlags>& ignored_flags() {
  static const std::vector<IgnoredFlags> table = {
      {{"--desired-layout", "--desired-layout-ops"}, "ingot chooses layouts by itself", true},
      {{"--workspace-pools-clock-frequency-hz", "--workspace-pools-read-bandwidth-bytes-per-cycle",
        "--workspace-pools-write-bandwidth-bytes-per-cycle", "--workspace-pools-read-latency-cycles",
        "--workspace-pools-write-latency-cycles", "--workspace-pools-target-burst-bytes"},
       "ingot fills pools in their order, whatever their speeds"},
  };
  return table;
}

}  // namespace

std::vector<Flag> CompileFlags::flags() {
  std::vector<Flag> all = {
      {"MODEL", &request_.model.path, "An ONNX or TFLite model"},
      {"--target", &choices_.target,
       "Such as 'llvm -mcpu=haswell' or 'c -mcpu=cortex-m4'; or JSON, inline, in a file or at a URL"},
      {"--input-shapes", &input_shapes_, "Sizes for open dimensions: \"name:[1,3,224,224] ...\""},
      {"--model-format", &request_.model.format, "onnx or tflite; by default, from the model's suffix"},
      {"--tuning-records", &tuning_records_, "What `ingot tune` wrote"},
      {"--custom-op", &custom_operators_, "Bind an operator to a C function; repeatable",
       "OPERATOR:FUNCTION"},
      {"--custom-op-library", &request_.custom_libraries,
       "A shared library or object file with such functions; repeatable", "FILE"},
      {"--executor", &choices_.executor,
       "See `ingot list executors`; by default aot, or vm if a size is unbounded"},
      {"--runtime", &choices_.runtime, "See `ingot list runtimes`; by default, from the target"},
      {"-O,--opt-level",
       &opt_level_,
       "1 turns on fuse and strips; 3 also fold-scales, prune and winograd",
       "N",
       {"0", "1", "2", "3"}},
      {"--disabled-pass", &disabled_passes_, "Any of: fuse, fold-scales, prune, winograd, strips, bands",
       "PASS,..."},
      {"--pass-config", &choices_.pass_config, "See `ingot list passes`; repeatable", "NAME=VALUE"},
  };
  for (const std::vector<Flag>& more :
       {precision_.flags(), firmware_flags(), registry_flags(), flags_of_tvm_alone()})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::vector<Flag> CompileFlags::firmware_flags() {
  target::PoolRequest& pools = choices_.pools;
  std::vector<Flag> all = {
      {"--cross-compiler", &request_.cross_compiler, "Builds a .so, .a or .o file for target c", "PROGRAM"},
      {"--cross-compiler-options", &request_.cross_compiler_options, "More flags for it", "FLAGS"},
      {"--module-name", [this](const std::string& name) { module_name_ = name; },
       "The <mod> of tvmgen_<mod>_run; by default, default", "NAME"},
      {"--optimize", &choices_.goal, "What matters most", "GOAL", {"balanced", "speed", "ram", "flash"}},
      {"--ram-limit", &choices_.ram_limit,
       "Take the fastest plan whose workspace, inputs, outputs, state and stack fit", "BYTES"},
      {"--workspace-pools", &pools.workspace, "Memories for activations, best first", "POOL,..."},
      {"--workspace-pools-size-hint-bytes", &pools.workspace_limits, "A hard limit", "POOL:N"},
      {"--workspace-pools-targets", &pools.targets, "Optional, since there is only c", "POOL:c"},
      {"--constant-pools", &pools.constant, "Memories for weights, best first", "POOL,..."},
      {"--constant-pools-size-hint-bytes", &pools.constant_limits, "A hard limit", "POOL:N"},
      {"--pin-tensor", &pools.pins, "Put a tensor in a pool; repeatable", "TENSOR:POOL"},
  };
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

std::vector<Flag> CompileFlags::flags_of_tvm_alone() {
  std::vector<Flag> all;
  for (const IgnoredFlags& ignored : ignored_flags()) {
    for (const std::string& name : ignored.names) {
      all.push_back({.names = name, .value = &ignored_[name], .takes_several = ignored.takes_several});
    }
  }
  return all;
}

bool CompileFlags::change_the_code() const {
  return choices_.target != "llvm" || !choices_.executor.empty() || !choices_.runtime.empty() ||
         !tuning_records_.empty() || !choices_.flags.empty() || !choices_.pass_config.empty() ||
         !input_shapes_.empty() || opt_level_ != "3" || !disabled_passes_.empty() ||
         choices_.goal != "balanced" || !choices_.ram_limit.empty() || precision_.is_on();
}

driver::CompileRequest CompileFlags::request() const {
  driver::CompileRequest request = request_;
  request.model.input_shapes = parse_input_shapes(input_shapes_);
  request.model.custom_operators = import::parse_custom_operators(custom_operators_);
  driver::CompileOptions& options = request.options;
  options.configuration = target::configure(choices_);
  precision_.apply(options);
  options.module_name = package::mlf::module_name(module_name_.value_or(options.module_name));
  if (!tuning_records_.empty()) driver::use_records(tuning_records_, options.configuration);
  std::vector<std::string>& notices = options.configuration.notices;
  options.disabled_passes = passes_to_disable(disabled_passes_, std::stoi(opt_level_), notices);
  for (const IgnoredFlags& ignored : ignored_flags()) {
    std::vector<std::string> given = ignored.names;
    std::erase_if(given, [&](const std::string& name) { return ignored_.at(name).empty(); });
    if (!given.empty())
      notices.push_back(fmt::format("ignoring {}: {}", fmt::join(given, ", "), ignored.reason));
  }
  return request;
}

}  // namespace ingot::cli
