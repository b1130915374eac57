#include "driver/tune/trial.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "driver/remote/machine.h"
#include "support/interruption.h"
#include "support/process.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::json;
using Values = std::array<int64_t, target::kKnobs.size()>;

/// The answer comes back as CBOR, since the names of layers need not be UTF-8.
Json ask_child(const std::function<Json(Progress&)>& work, const std::filesystem::path& folder,
               TimeLimit limit) {
  const std::filesystem::path answer = folder / "answer.cbor";
  const auto write_answer = [&] {
    Progress progress;
    const std::vector<uint8_t> bytes = Json::to_cbor(work(progress));
    OutputFile file(answer);
    file.write(std::as_bytes(std::span(bytes)));
    file.commit();
  };
  const Outcome outcome = run_in_child(write_answer, folder, limit);
  if (DeferredInterruption::is_pending()) refuse("tuning was interrupted; the same command resumes it");
  if (outcome.timed_out && limit) throw TrialFailure(fmt::format("no answer in {} s", limit->count()));
  if (!outcome.failure.empty()) throw TrialFailure(outcome.failure);
  return Json::from_cbor(as_text(map_file(answer)));
}

LayerTimes layer_times(const RunResult& result) {
  LayerTimes times;
  for (size_t step = 0; step < result.profile.size(); ++step) {
    const std::vector<std::string>& layers = result.manifest.steps[step].layers;
    for (const std::string& layer : layers)
      times[layer] += result.profile[step].us / static_cast<double>(layers.size());
  }
  return times;
}

double least_ms(const RunResult& result) {
  return result.times_ms.empty() ? 0 : std::ranges::min(result.times_ms);
}

Measurement measure_remotely(const RunRequest& request, TimeLimit limit) {
  try {
    Progress unseen(stderr, std::chrono::days(1));
    const RunResult result = request.machine->run(request, unseen, limit);
    return {result.outputs, least_ms(result), layer_times(result)};
  } catch (const remote::LinkError&) {
    throw;
  } catch (const UserError& error) {
    throw TrialFailure(error.what());
  }
}

}  // namespace

target::TunableKernels build_here(CompileRequest request, const target::KernelConfigs& overrides,
                                  Progress& progress) {
  std::shared_ptr<target::Tuning>& tuning = request.options.configuration.target.tuning;
  tuning = std::make_shared<target::Tuning>(target::Tuning{overrides, tuning && tuning->starts_poor});
  compile(request, progress);
  return tuning->kernels;
}

target::TunableKernels build_apart(const CompileRequest& request, const target::KernelConfigs& overrides,
                                   TimeLimit limit) {
  const auto build = [&](Progress& progress) {
    Json list = Json::array();
    for (const auto& [key, kernel] : build_here(request, overrides, progress)) {
      list.push_back(
          Json::array({key, kernel.description, kernel.layers, std::bit_cast<Values>(kernel.config),
                       std::bit_cast<Values>(kernel.limits)}));
    }
    return list;
  };
  target::TunableKernels kernels;
  const auto config = [](const Json& values) {
    return std::bit_cast<target::KernelConfig>(values.get<Values>());
  };
  for (const Json& row : ask_child(build, request.output.parent_path(), limit))
    kernels[row[0]] = {row[1], row[2], config(row[3]), config(row[4])};
  return kernels;
}

Measurement measure(const RunRequest& request, const Runner& runner, TimeLimit limit) {
  if (request.machine) return measure_remotely(request, limit);
  const std::filesystem::path folder = request.package.parent_path();
  const auto run_package = [&](Progress& progress) {
    const RunResult result = runner(request, progress);
    OutputFile file(folder / "outputs.npz");
    write_npz(result.outputs, file);
    file.commit();
    return Json::array({least_ms(result), layer_times(result)});
  };
  const Json answer = ask_child(run_package, folder, limit);
  return {read_arrays(folder / "outputs.npz"), answer[0], answer[1]};
}

}  // namespace ingot::driver
