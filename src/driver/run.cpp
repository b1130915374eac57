#include "driver/run.h"

#include <algorithm>
#include <deque>

#include "driver/link_module.h"
#include "driver/micro/run.h"
#include "driver/remote/machine.h"
#include "driver/report.h"
#include "driver/run_emulated.h"
#include "driver/run_firmware.h"
#include "package/mlf/archive.h"
#include "runtime/stopwatch.h"
#include "support/error.h"
#include "support/process.h"

namespace ingot::driver {
namespace {

std::vector<Array> copy_outputs(const std::vector<runtime::TensorInfo>& tensors,
                                std::span<const runtime::TensorView> outputs) {
  std::vector<Array> arrays;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string& dtype = tensors[i].dtype;
    const std::span<const int64_t> shape = outputs[i].shape;
    const auto* data = static_cast<const std::byte*>(outputs[i].data);
    arrays.push_back({fmt::format("output_{}", i),
                      dtype,
                      {shape.begin(), shape.end()},
                      Bytes::own(std::vector(data, data + byte_count(dtype, shape)))});
  }
  return arrays;
}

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

void measure(runtime::Instance& instance, std::span<const runtime::TensorView> inputs,
             const RunRequest& request, RunResult& result, Progress& progress) {
  runtime::Sampling sampling{request.repeat, request.number, [&] { progress.advance(); }};
  if (request.time) {
    progress.stage("timing", sampling.samples);
    result.times_ms = runtime::time_inferences(instance, inputs, sampling);
  }
  if (!request.profile && request.trace.empty()) return;
  sampling.samples = request.profile_samples();
  progress.stage("profiling", sampling.samples);
  runtime::Profile profile = runtime::profile_steps(result.manifest, instance, inputs, sampling);
  if (request.profile) result.profile = std::move(profile.steps);
  result.trace = std::move(profile.trace);
}

RunResult run_on_cpu(const RunRequest& request, Progress& progress) {
  progress.stage("loading");
  refuse_placeholder(request.package, map_file(request.package));
  const runtime::Stopwatch opening;
  const runtime::Package package(request.package);
  if (request.device == "qemu") return run_emulated(request, package.manifest(), progress);
  RunResult result{.load_ms = opening.milliseconds()};
  result.manifest = package.manifest();
  result.threads = request.threads > 0 ? request.threads : runtime::available_cores();
  const auto inputs = prepare_inputs(result.manifest.inputs, request.inputs, request.fill_mode, progress,
                                     request.input_shapes);

  const runtime::Stopwatch starting;  // reading the inputs is no part of loading
  runtime::Instance instance(package, result.threads);
  progress.stage("running");
  try {
    const std::vector<runtime::TensorView> views = views_of(inputs);
    const std::span<const runtime::TensorView> outputs = instance.run(views);
    result.load_ms += starting.milliseconds();
    result.outputs = copy_outputs(result.manifest.outputs, outputs);
    measure(instance, views, request, result, progress);
  } catch (const runtime::Error& error) {
    refuse("{} cannot run on these inputs: {}", request.package.string(), error.what());
  }
  return result;
}

RunResult run_archive(const RunRequest& request, Progress& progress) {
  const Files archive = package::mlf::read_archive(request.package);
  const TemporaryFolder folder;
  RunRequest linked = request;
  linked.package = folder.path() / request.package.filename();
  const runtime::Stopwatch linking;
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

RunRequest with_machine(RunRequest request) {
  if (!request.machine && remote::is_remote(request.device))
    request.machine = std::make_shared<remote::Machine>(request.device);
  return request;
}

RunResult run(const RunRequest& request, Progress& progress) {
  const std::shared_ptr<remote::Machine> machine = with_machine(request).machine;
  if (!machine && request.device != "cpu" && request.device != "qemu" && request.device != "micro") {
    refuse(
        "ingot has no device '{}'; use --device cpu, --device ssh://[user@]host for another machine, or "
        "--device qemu for AArch64 or a microcontroller",
        request.device);
  }
  const std::filesystem::path output_path = checked_output_path(request);
  check_destination(request, request.trace);
  RunResult result;
  try {
    if (machine) {
      result = machine->run(request, progress);
    } else if (request.device == "micro") {
      result = micro::run_project(request, progress);
    } else {
      const bool is_c = package::mlf::is_archive(map_file(request.package));
      result = is_c ? run_archive(request, progress) : run_on_cpu(request, progress);
    }
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
  std::deque<OutputFile> files;
  if (!output_path.empty()) write_npz(result.outputs, files.emplace_back(output_path));
  if (!request.trace.empty()) files.emplace_back(request.trace).write(to_chrome_trace(result));
  for (OutputFile& file : files) file.commit();
  return result;
}

}  // namespace ingot::driver
