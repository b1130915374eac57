// How `ingot run` and `ingot-run` time a model. Each sample starts from the model's initial state.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/runtime.h"

namespace ingot::runtime {

/// A single time of a few microseconds says little.
constexpr int kLeastProfileSamples = 10;

struct Sampling {
  int samples = 1;
  int number = 1;  ///< of inferences in each
  std::function<void()> after_sample = [] {};
};

/// The milliseconds of one inference, for each sample, after a warm-up.
std::vector<double> time_inferences(Instance& instance, std::span<const TensorView> inputs,
                                    const Sampling& sampling);

/// In one inference.
struct StepCost {
  double us = 0;  ///< the median, over all its calls; on a board an instruction is a nanosecond
  int64_t calls = 0;
};

struct Profile {
  std::vector<StepCost> steps;
  Trace trace;  ///< of the last inference
};

Profile profile_steps(const Manifest& manifest, Instance& instance, std::span<const TensorView> inputs,
                      const Sampling& sampling);

double median(std::vector<double> values);

}  // namespace ingot::runtime
