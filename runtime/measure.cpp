#include "runtime/measure.h"

#include <algorithm>

#include "runtime/stopwatch.h"

namespace ingot::runtime {

std::vector<double> time_inferences(Instance& instance, std::span<const TensorView> inputs,
                                    const Sampling& sampling) {
  std::vector<double> times;
  instance.run(inputs);  // wakes the threads
  for (int sample = 0; sample < sampling.samples; ++sample) {
    instance.reset();
    const Stopwatch stopwatch;
    for (int i = 0; i < sampling.number; ++i) instance.run(inputs);
    times.push_back(stopwatch.milliseconds() / sampling.number);
    sampling.after_sample();
  }
  return times;
}

Profile profile_steps(const Manifest& manifest, Instance& instance, std::span<const TensorView> inputs,
                      const Sampling& sampling) {
  Profile profile;
  std::vector<std::vector<double>> history(manifest.steps.size(), std::vector<double>(sampling.samples));
  for (int sample = 0; sample < sampling.samples; ++sample) {
    instance.reset();
    for (int i = 0; i < sampling.number; ++i) {
      instance.run(inputs, &profile.trace);
      for (const StepCall& call : profile.trace) {
        history.at(call.step)[sample] += call.duration * 1e6 / sampling.number;
      }
    }
    sampling.after_sample();
  }
  for (const std::vector<double>& times : history) profile.steps.push_back({.us = median(times)});
  for (const StepCall& call : profile.trace) ++profile.steps[call.step].calls;
  return profile;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ingot::runtime
