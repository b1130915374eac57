#include "driver/run.h"

#include <algorithm>

#include "driver/run_firmware.h"
#include "driver/stopwatch.h"
#include "package/mlf/archive.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

// An instance with its inputs and outputs.
class BoundInstance {
 public:
  BoundInstance(const runtime::Package& package, const RunRequest& request,
                std::vector<runtime::Mapping> inputs)
      : path_(request.package),
        tensors_(package.manifest().outputs),
        instance_(package, request.threads),
        buffers_(std::move(inputs)) {
    for (const runtime::Mapping& buffer : buffers_) inputs_.push_back(buffer.data());
    for (const runtime::TensorInfo& tensor : tensors_) {
      outputs_.push_back(buffers_.emplace_back(runtime::Mapping::of_zeros(tensor.bytes)).data());
    }
  }

  void run(std::span<double> step_seconds = {}) {
    try {
      instance_.run(inputs_, outputs_, step_seconds);
    } catch (const runtime::Error& error) {
      refuse("{} cannot run on these inputs: {}", path_, error.what());
    }
  }

  std::vector<Array> copy_outputs() const {
    std::vector<Array> arrays;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const auto* data = static_cast<const std::byte*>(outputs_[i]);
      arrays.push_back({fmt::format("output_{}", i), tensors_[i].dtype, tensors_[i].shape,
                        Bytes::own(std::vector(data, data + tensors_[i].bytes))});
    }
    return arrays;
  }

 private:
  std::string path_;
  std::vector<runtime::TensorInfo> tensors_;
  runtime::Instance instance_;
  std::vector<runtime::Mapping> buffers_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

std::filesystem::path checked_output_path(const RunRequest& request) {
  std::filesystem::path path = request.outputs;
  if (path.empty()) return path;
  if (path.extension() != ".npz") path += ".npz";
  refuse_overwriting(request.inputs, path);
  refuse_overwriting(request.package, path);
  check_writable(path);
  return path;
}

std::vector<double> time(BoundInstance& instance, const RunRequest& request, Progress& progress) {
  progress.stage("timing", request.repeat);
  std::vector<double> times;
  instance.run();  // wakes the threads
  for (int sample = 0; sample < request.repeat; ++sample) {
    const Stopwatch stopwatch;
    for (int i = 0; i < request.number; ++i) instance.run();
    times.push_back(stopwatch.milliseconds() / request.number);
    progress.advance();
  }
  return times;
}

std::vector<double> profile(BoundInstance& instance, size_t steps, const RunRequest& request,
                            Progress& progress) {
  constexpr int kLeastSamples = 10;  // a single time of a few microseconds says little
  const int samples = std::max(request.repeat, kLeastSamples);
  progress.stage("profiling", samples);
  std::vector<std::vector<double>> history(steps);
  for (int sample = 0; sample < samples; ++sample) {
    std::vector<double> seconds(steps);
    for (int i = 0; i < request.number; ++i) instance.run(seconds);
    for (size_t step = 0; step < steps; ++step) history[step].push_back(seconds[step] * 1e6 / request.number);
    progress.advance();
  }
  std::vector<double> medians(steps);
  std::ranges::transform(history, medians.begin(), median);
  return medians;
}

RunResult run_on_cpu(const RunRequest& request, Progress& progress) {
  progress.stage("loading");
  refuse_placeholder(request.package, map_file(request.package));
  const Stopwatch opening;
  const runtime::Package package(request.package);
  if (request.device != "cpu") {
    refuse("{} is native code for this machine; compile with --target c to run it under QEMU",
           request.package.string());
  }
  RunResult result{.load_ms = opening.milliseconds()};
  result.manifest = package.manifest();
  result.threads = request.threads;
  auto inputs = prepare_inputs(result.manifest.inputs, request.inputs, request.fill_mode, progress);

  const Stopwatch starting;  // reading the inputs is no part of loading
  BoundInstance instance(package, request, std::move(inputs));
  progress.stage("running");
  instance.run();
  result.load_ms += starting.milliseconds();
  result.outputs = instance.copy_outputs();

  if (request.time) result.times_ms = time(instance, request, progress);
  if (request.profile) result.step_us = profile(instance, result.manifest.steps.size(), request, progress);
  return result;
}

}  // namespace

RunResult run(const RunRequest& request, Progress& progress) {
  if (request.device != "cpu" && request.device != "qemu") {
    refuse(
        "ingot has no device '{}'; use --device cpu on the machine that is to run the model, or --device "
        "qemu for a microcontroller",
        request.device);
  }
  const std::filesystem::path output_path = checked_output_path(request);
  RunResult result;
  try {
    const bool is_c = package::mlf::is_archive(map_file(request.package));
    result = is_c ? run_firmware(request, progress) : run_on_cpu(request, progress);
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
  if (!output_path.empty()) {
    OutputFile file(output_path);
    write_npz(result.outputs, file);
    file.commit();
  }
  return result;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ingot::driver
