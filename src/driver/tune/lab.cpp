#include "driver/tune/lab.h"

#include <algorithm>
#include <cmath>

#include "driver/remote/exchange.h"
#include "driver/remote/machine.h"
#include "driver/verify/verify.h"
#include "runtime/stopwatch.h"

namespace ingot::driver {

Lab::Lab(const TuneRequest& request, Progress& progress) : request_(request) {
  for (const std::string& device : request.devices)
    machines_.push_back(with_machine({.device = device}).machine);
  CompileRequest& compile = request_.compile;
  if (!compile.graph) compile.graph = load_model(compile.model, compile.options.configuration, progress);
  check_inputs();
  tolerance_ = default_tolerance(*compile.graph, compile.options.configuration.target.mixes_precision);
  const runtime::Stopwatch building;
  untuned_.package = compile.output = folder_.path() / "untuned.tar";
  untuned_.kernels = build_here(compile, {}, progress);
  build_seconds_ = building.milliseconds() / 1000;

  RunRequest& run = request_.run;
  run.package = untuned_.package;
  prepare_devices(progress);
  progress.stage("timing the untuned model");
  run.time = true;
  const double ms = measure(run, request_.runner, {}).ms;
  run.number = std::max(run.number, static_cast<int>(request_.min_repeat_ms / std::max(ms, 1e-3)));
  run.profile = true;
  const runtime::Stopwatch measuring;
  reference_ = measure(run, request_.runner, {});
  measure_seconds_ = measuring.milliseconds() / 2000;  // later ones either time or profile
}

void Lab::check_inputs() const {
  const CompileRequest& compile = request_.compile;
  if (request_.run.inputs.empty() && compile.graph && !compile.graph->input_symbols().empty()) {
    refuse("{} has open dimensions; give typical inputs with --inputs, or pin them with --input-shapes",
           compile.model.path.string());
  }
}

void Lab::prepare_devices(Progress& progress) {
  RunRequest& run = request_.run;
  run.device = request_.devices.front();
  run.machine = machines_.front();
  if (!run.machine) {
    if (run.threads == 0) run.threads = runtime::available_cores();
    return;
  }
  if (!run.inputs.empty()) {  // so that notices about them come once
    folder_.write(
        {{"inputs.npz", remote::pack_inputs(runtime::Package(run.package).manifest(), run, progress)}});
    run.inputs = folder_.path() / "inputs.npz";
  }
  // A machine that cannot run the model must not make candidates fail. The first settles the threads.
  for (const auto& machine : machines_) run.threads = machine->run(run, progress).threads;
}

double Lab::seconds_for(int builds, int measurements) const {
  return builds * build_seconds_ + measurements * measure_seconds_;
}

TimeLimit Lab::limit_for(double usual_seconds) const {
  constexpr double kPatience = 10;
  return std::chrono::seconds(
      std::max<int64_t>(request_.run.timeout_seconds, std::llround(kPatience * usual_seconds)));
}

Candidate Lab::build(const std::string& name, const target::KernelConfigs& overrides) const {
  if (overrides.empty()) return untuned_;
  CompileRequest compile = request_.compile;
  compile.output = folder_.path() / (name + ".tar");
  return {compile.output, overrides, build_apart(compile, overrides, limit_for(build_seconds_))};
}

Measurement Lab::measure_checked(const Candidate& candidate, bool profiles, size_t device) const {
  RunRequest run = request_.run;
  run.machine = machines_.at(device);
  run.package = candidate.package;
  run.profile = profiles;
  run.time = !profiles;
  Measurement measurement = measure(run, request_.runner, limit_for(measure_seconds_));
  for (size_t i = 0; i < reference_.outputs.size(); ++i) {
    const Array& found = measurement.outputs.at(i);
    const Array& expected = reference_.outputs[i];
    // The narrowest types come back as plain bytes.
    const std::string dtype = expected.dtype == kUntypedByte ? "uint8" : expected.dtype;
    const Comparison comparison =
        compare({found.shape, found.data}, {expected.shape, expected.data}, dtype, tolerance_);
    if (!comparison.agrees()) throw TrialFailure(fmt::format("in {}, {}", expected.name, comparison.detail));
  }
  return measurement;
}

std::pair<LayerTimes, LayerTimes> Lab::profile(const Candidate& first, const Candidate& second, int rounds,
                                               size_t device) const {
  std::pair<LayerTimes, LayerTimes> times;
  for (int round = 0; round < rounds; ++round) {
    keep_least(times.first, measure_checked(first, true, device).layers);
    keep_least(times.second, measure_checked(second, true, device).layers);
  }
  return times;
}

Lab::Race Lab::race(const Candidate& champion, const Candidate& challenger, int rounds) const {
  constexpr double kLeastSpeedup = 1.01;
  std::vector<double> champion_ms;
  std::vector<double> speedups;
  for (int round = 0; round < rounds; ++round) {
    std::array<double, 2> ms = {};
    for (const int side : {round % 2, 1 - round % 2})
      ms[side] = measure_checked(side == 0 ? champion : challenger, false, 0).ms;
    champion_ms.push_back(ms[0]);
    speedups.push_back(ms[0] / ms[1]);
  }
  const int64_t wins = std::ranges::count_if(speedups, [](double speedup) { return speedup > 1; });
  return {median(champion_ms), median(speedups),
          median(speedups) >= kLeastSpeedup && 4 * wins >= 3L * rounds};
}

}  // namespace ingot::driver
