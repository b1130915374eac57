#include "driver/run_firmware.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "driver/boards.h"
#include "driver/caller.h"
#include "driver/toolchain.h"
#include "emit/c/emit.h"
#include "package/mlf/archive.h"
#include "runtime/harness/harness.h"
#include "runtime/stopwatch.h"
#include "support/error.h"
#include "support/process.h"
#include "target/configuration.h"

namespace ingot::driver {
namespace {

namespace mlf = package::mlf;

/// The statements that move inputs or outputs from or to their files.
std::string transfers(std::string_view role, std::string_view function,
                      const std::vector<runtime::TensorInfo>& tensors) {
  std::string statements;
  for (size_t i = 0; i < tensors.size(); ++i) {
    statements +=
        fmt::format("  {0}(\"{1}_{2}\", ((void**)&{1}s)[{2}], {3});\n", function, role, i, tensors[i].bytes);
  }
  return statements;
}

/// The harness's functions that know the model.
std::string caller_source(const mlf::StoredModule& module) {
  const Caller caller = write_caller(module);
  return fmt::format(
      "#include \"harness.h\"\n{}"
      "void model_load_inputs(void) {{\n{}}}\n"
      "void model_save_outputs(void) {{\n{}}}\n"
      "void model_reset(void) {{{}}}\n"
      "int32_t model_run(void) {{ return {}; }}\n",
      caller.definitions, caller.find_inputs + transfers("input", "load", module.manifest.inputs),
      caller.find_outputs + transfers("output", "save", module.manifest.outputs), caller.reset, caller.run);
}

/// Less those that measuring took.
double net_ticks(const ingot_step_cost& step, const ingot_step_cost& idle) {
  const double overhead = static_cast<double>(idle.ticks * step.calls) / static_cast<double>(idle.calls);
  return std::max(static_cast<double>(step.ticks) - overhead, 0.0);
}

class Session {
 public:
  Session(const RunRequest& request, mlf::StoredModule module, Progress& progress)
      : request_(request),
        module_(std::move(module)),
        progress_(progress),
        samples_(request.time ? request.repeat : 0) {
    if (request.device == "qemu")
      board_ = board_for(target::configure({.target = module_.manifest.target}).target);
  }

  RunResult run() {
    toolchain_ = board_ ? board_toolchain(*board_) : host_toolchain();
    write_inputs();
    const runtime::Stopwatch stopwatch;
    build_model();
    build_program("main.c", samples_, request_.number);
    const double build_ms = stopwatch.milliseconds();
    execute(1 + int64_t{samples_} * request_.number);
    RunResult result = read_results();
    result.load_ms += build_ms;
    if (request_.profile) result.profile = profile();
    return result;
  }

 private:
  void write_inputs() {
    const std::vector<runtime::TensorInfo>& tensors = module_.manifest.inputs;
    const auto inputs =
        prepare_inputs(tensors, request_.inputs, request_.fill_mode, progress_, request_.input_shapes);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto* data = reinterpret_cast<const char*>(inputs[i].data());
      folder_.write({{fmt::format("input_{}", i), std::string(data, data + tensors[i].bytes)}});
    }
  }

  void build_model() {
    progress_.stage("compiling the C");
    folder_.write(harness_files());
    folder_.write(module_.sources);
    folder_.write({{"caller.c", caller_source(module_)}});
    if (board_) folder_.write({{"board.ld", board_->memory}});
    sources_ = toolchain_.support + Words{"caller.c"};
    for (const auto& [name, text] : module_.sources) {
      if (name.ends_with(".c")) sources_.push_back(name);
    }
    build(toolchain_.compile + sources_);
  }

  void build_program(const std::string& main, int samples, int number) {
    build(toolchain_.compile + Words{fmt::format("-DSAMPLES={}", samples), fmt::format("-DNUMBER={}", number),
                                     fmt::format("-DSTEPS={}", module_.manifest.steps.size()),
                                     fmt::format("-DOVERWRITES_INPUTS={:d}", module_.has_ports_in_pools),
                                     main});
    Words objects = Words{main} + sources_;
    for (std::string& name : objects) name = std::filesystem::path(name).replace_extension(".o");
    build(toolchain_.link + objects + toolchain_.libraries);
  }

  void build(const Words& command) {
    const std::string failure = run_program(command, folder_.path()).failure;
    if (board_ && failure.find("will not fit in region") != std::string::npos) {
      refuse(
          "the model, with {} bytes of weights and {} of workspace, does not fit in the memory of {}; use "
          "--device cpu",
          module_.manifest.weight_bytes, module_.manifest.workspace_bytes, board_->name);
    }
    if (!failure.empty()) refuse("{} could not build it: {}", command[0], failure);
  }

  void execute(int64_t inferences) {
    progress_.stage("running");
    const std::chrono::seconds limit(std::min<int64_t>(inferences, INT32_MAX) * request_.timeout_seconds);
    const Outcome outcome = run_program(toolchain_.run, folder_.path(), limit);
    if (outcome.timed_out)
      refuse("it did not finish in {} s; if it is slow and not hung, raise --timeout", limit.count());
    if (!outcome.failure.empty())
      refuse("it failed on {}: {}", board_ ? board_->name : "this machine", outcome.failure);
  }

  /// Links the same kernels to a host program that reads the clock after each step.
  std::vector<StepCost> profile() {
    progress_.stage("profiling");
    const std::string host = module_.name + "_lib0.c";
    folder_.write(
        {{host, "#include \"harness.h\"\n" + emit::c::after_each_step(module_.sources[host], "step_done")}});
    build(toolchain_.compile + Words{host});
    const int samples = board_ ? 1 : request_.profile_samples();  // an emulator always counts the same
    const int number = board_ ? 1 : request_.number;
    build_program("profile.c", samples, number);
    execute(int64_t{samples} * number);

    const size_t steps = module_.manifest.steps.size();
    std::vector<ingot_step_cost> costs(samples * (steps + 1));
    const Bytes bytes = read("profile", std::span(costs).size_bytes());
    std::memcpy(costs.data(), bytes.data(), bytes.size());
    std::vector<StepCost> result;
    for (size_t step = 0; step < steps; ++step) {
      std::vector<double> ticks(samples);
      for (int i = 0; i < samples; ++i) {
        const auto sample = std::span(costs).subspan(i * (steps + 1), steps + 1);
        ticks[i] = net_ticks(sample[step], sample.back());
      }
      result.push_back(
          {median(ticks) * tick_ns_ / 1e3 / number, static_cast<int64_t>(costs[step].calls / number)});
    }
    return result;
  }

  Bytes read(const std::string& name, size_t size) const {
    const std::filesystem::path path = folder_.path() / name;
    if (std::error_code absent; file_size(path, absent) != size)
      refuse("it ended before it had written its results");
    return Bytes::own(std::string(as_text(map_file(path))));
  }

  RunResult read_results() {
    const runtime::Manifest& manifest = module_.manifest;
    ingot_report report{};
    std::vector<uint64_t> sample_ticks(samples_);
    const Bytes bytes = read("report", sizeof report + std::span(sample_ticks).size_bytes());
    std::memcpy(&report, bytes.data(), sizeof report);
    std::ranges::copy(bytes.view().subspan(sizeof report),
                      std::as_writable_bytes(std::span(sample_ticks)).begin());
    if (report.status != 0) {
      refuse("it cannot run on these inputs: {}",
             describe_status(manifest, static_cast<int32_t>(report.status)));
    }

    if (board_) tick_ns_ = INGOT_CALIBRATION_INSTRUCTIONS / static_cast<double>(report.calibration_ticks);
    const double first_ns = static_cast<double>(report.ticks) * tick_ns_;
    RunResult result{.manifest = manifest, .threads = 1, .load_ms = first_ns / 1e6};
    for (const uint64_t ticks : sample_ticks) {
      result.times_ms.push_back(static_cast<double>(ticks) * tick_ns_ / 1e6 / request_.number);
    }
    for (const runtime::TensorInfo& tensor : manifest.outputs) {
      const std::string name = fmt::format("output_{}", result.outputs.size());
      result.outputs.push_back({name, tensor.dtype, tensor.shape, read(name, tensor.bytes)});
    }
    if (board_) {
      const auto stack_bytes = static_cast<int64_t>(report.stack_bytes);
      result.board = {
          .name = board_->name,
          .instructions = std::llround(first_ns),
          .ram_bytes = manifest.workspace_bytes + manifest.state_bytes + separate_port_bytes() + stack_bytes,
          .stack_bytes = stack_bytes,
          .flash_bytes = static_cast<int64_t>(report.flash_bytes)};
    }
    return result;
  }

  int64_t separate_port_bytes() const {
    int64_t bytes = 0;
    for (const runtime::TensorInfo& tensor : module_.manifest.inputs) bytes += tensor.bytes;
    for (const runtime::TensorInfo& tensor : module_.manifest.outputs) bytes += tensor.bytes;
    return module_.has_ports_in_pools ? 0 : bytes;
  }

  const RunRequest& request_;
  mlf::StoredModule module_;
  Progress& progress_;
  int samples_;
  std::optional<Board> board_;
  Toolchain toolchain_;
  Words sources_;  ///< all but the one with `main`
  double tick_ns_ = 1;
  TemporaryFolder folder_;
};

}  // namespace

RunResult run_firmware(const RunRequest& request, mlf::StoredModule module, Progress& progress) {
  if (!request.trace.empty())
    refuse("--trace does not work on a C package; --profile gives each step's cost");
  return Session(request, std::move(module), progress).run();
}

}  // namespace ingot::driver
