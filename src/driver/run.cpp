#include "driver/run.h"

#include <algorithm>
#include <deque>

#include "driver/link_module.h"
#include "driver/report.h"
#include "driver/run_emulated.h"
#include "driver/run_firmware.h"
#include "driver/stopwatch.h"
#include "package/mlf/archive.h"
#include "support/error.h"
#include "support/process.h"

namespace ingot::driver {
namespace {

// An instance with its inputs and outputs.
class BoundInstance {
 public:
  BoundInstance(const runtime::Package& package, const RunRequest& request, std::vector<Input> inputs)
      : path_(request.package),
        tensors_(package.manifest().outputs),
        instance_(package, request.threads),
        buffers_(std::move(inputs)),
        inputs_(views_of(buffers_)) {}

  void run(runtime::Trace* trace = nullptr) {
    try {
      outputs_ = instance_.run(inputs_, trace);
    } catch (const runtime::Error& error) {
      refuse("{} cannot run on these inputs: {}", path_, error.what());
    }
  }

  void reset() { instance_.reset(); }

  std::vector<Array> copy_outputs() const {
    std::vector<Array> arrays;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::string& dtype = tensors_[i].dtype;
      const std::span<const int64_t> shape = outputs_[i].shape;
      const auto* data = static_cast<const std::byte*>(outputs_[i].data);
      arrays.push_back({fmt::format("output_{}", i),
                        dtype,
                        {shape.begin(), shape.end()},
                        Bytes::own(std::vector(data, data + byte_count(dtype, shape)))});
    }
    return arrays;
  }

 private:
  std::string path_;
  std::vector<runtime::TensorInfo> tensors_;
  runtime::Instance instance_;
  std::vector<Input> buffers_;
  std::vector<runtime::TensorView> inputs_;
  std::span<const runtime::TensorView> outputs_;
};

void check_destination(const RunRequest& request, const std::filesystem::path& path) {
  if (path.empty()) return;
  refuse_overwriting(request.inputs, path);
  refuse_overwriting(request.package, path);
  check_writable(path);
}

std::filesystem::path checked_output_path(const RunRequest& request) {
  std::filesystem::path path = request.outputs;
  if (!path.empty() && path.extension() != ".npz") path += ".npz";
  check_destination(request, path);
  return path;
}

std::vector<double> time(BoundInstance& instance, const RunRequest& request, Progress& progress) {
  progress.stage("timing", request.repeat);
  std::vector<double> times;
  instance.run();  // wakes the threads
  for (int sample = 0; sample < request.repeat; ++sample) {
    instance.reset();
    const Stopwatch stopwatch;
    for (int i = 0; i < request.number; ++i) instance.run();
    times.push_back(stopwatch.milliseconds() / request.number);
    progress.advance();
  }
  return times;
}

void profile(BoundInstance& instance, const RunRequest& request, RunResult& result, Progress& progress) {
  const int samples = request.profile_samples();
  progress.stage("profiling", samples);
  std::vector<std::vector<double>> history(result.manifest.steps.size(), std::vector<double>(samples));
  for (int sample = 0; sample < samples; ++sample) {
    instance.reset();
    for (int i = 0; i < request.number; ++i) {
      instance.run(&result.trace);
      for (const runtime::StepCall& call : result.trace) {
        history.at(call.step)[sample] += call.duration * 1e6 / request.number;
      }
    }
    progress.advance();
  }
  if (!request.profile) return;
  for (const std::vector<double>& times : history) result.profile.push_back({.us = median(times)});
  for (const runtime::StepCall& call : result.trace) ++result.profile[call.step].calls;
}

RunResult run_on_cpu(const RunRequest& request, Progress& progress) {
  progress.stage("loading");
  refuse_placeholder(request.package, map_file(request.package));
  const Stopwatch opening;
  const runtime::Package package(request.package);
  if (request.device == "qemu") return run_emulated(request, package.manifest(), progress);
  RunResult result{.load_ms = opening.milliseconds()};
  result.manifest = package.manifest();
  result.threads = request.threads;
  auto inputs = prepare_inputs(result.manifest.inputs, request.inputs, request.fill_mode, progress,
                               request.input_shapes);

  const Stopwatch starting;  // reading the inputs is no part of loading
  BoundInstance instance(package, request, std::move(inputs));
  progress.stage("running");
  instance.run();
  result.load_ms += starting.milliseconds();
  result.outputs = instance.copy_outputs();

  if (request.time) result.times_ms = time(instance, request, progress);
  if (request.profile || !request.trace.empty()) profile(instance, request, result, progress);
  return result;
}

RunResult run_archive(const RunRequest& request, Progress& progress) {
  const Files archive = package::mlf::read_archive(request.package);
  const TemporaryFolder folder;
  RunRequest linked = request;
  linked.package = folder.path() / request.package.filename();
  const Stopwatch linking;
  try {
    package::mlf::StoredModule module = package::mlf::find_module(archive, request.module_name);
    if (!needs_linking(module)) return run_firmware(request, std::move(module), progress);
    if (module.objects.empty() && request.device != "cpu") {
      refuse("a board has no graph executor; use --device cpu, or compile with --executor aot");
    }
    progress.stage("linking");
    link_module(module, linked.package);
  } catch (const UserError& error) {
    refuse("{}: {}", request.package.string(), error.what());
  }
  const double link_ms = linking.milliseconds();
  RunResult result = run_on_cpu(linked, progress);
  result.load_ms += link_ms;
  return result;
}

}  // namespace

RunResult run(const RunRequest& request, Progress& progress) {
  if (request.device != "cpu" && request.device != "qemu") {
    refuse(
        "ingot has no device '{}'; use --device cpu on the machine that is to run the model, or --device "
        "qemu for AArch64 or a microcontroller",
        request.device);
  }
  const std::filesystem::path output_path = checked_output_path(request);
  check_destination(request, request.trace);
  RunResult result;
  try {
    const bool is_c = package::mlf::is_archive(map_file(request.package));
    result = is_c ? run_archive(request, progress) : run_on_cpu(request, progress);
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
  std::deque<OutputFile> files;
  if (!output_path.empty()) write_npz(result.outputs, files.emplace_back(output_path));
  if (!request.trace.empty()) files.emplace_back(request.trace).write(to_chrome_trace(result));
  for (OutputFile& file : files) file.commit();
  return result;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ingot::driver
