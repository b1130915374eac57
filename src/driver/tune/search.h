// A kernel is timed where it will run: in the whole model, whose other layers evict its weights. So that one
// build of the model tries many candidates, each trial changes every kernel at once, and the profile tells
// them apart by their layers. Kernels that share a layer, such as the steps of a Winograd convolution, take
// turns. Times count only relative to a fixed baseline that is measured beside each trial, so a machine that
// drifts does not mislead.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "driver/tune/candidates.h"

namespace ingot::driver {

/// Microseconds in one inference. A step's time is shared equally between its layers.
using LayerTimes = std::map<std::string, double>;

double time_of(const target::TunableKernel& kernel, const LayerTimes& times);
void keep_least(LayerTimes& least, const LayerTimes& times);

class Search {
 public:
  /// A gain of less is taken for noise.
  static constexpr double kLeastSpeedup = 1.03;

  /// The kernels and the overrides are the baseline's, and the times are the untuned model's.
  Search(target::TunableKernels kernels, target::KernelConfigs overrides, LayerTimes times, Machine machine);

  /// Leaves all other layers as they are.
  void keep_to(std::set<std::string> layers) { layers_ = std::move(layers); }
  /// A kernel is left alone after so many trials in a row without a gain.
  void stop_early(int trials) { patience_ = trials; }
  void note_tried(const std::string& kernel, const target::KernelConfig& change);

  /// An untried change for each of up to `most` kernels that share no layer. None once the search is over.
  target::KernelConfigs propose(size_t most);
  /// The best overrides so far, with these changes.
  target::KernelConfigs overrides(const target::KernelConfigs& changes = {}) const;
  /// Keeps the changes that gained, given the kernels and the times of a build with all of them. Returns the
  /// speedup of each.
  std::map<std::string, double> judge(const target::KernelConfigs& changes,
                                      const target::TunableKernels& built, const LayerTimes& times,
                                      const LayerTimes& baseline_times);

  /// Of the model with the best overrides.
  const target::TunableKernels& kernels() const { return kernels_; }
  double estimated_speedup() const;

 private:
  struct History {
    std::set<target::KernelConfig> tried;
    int since_gain = 0;
  };

  /// The baseline's times without their noise, which only ever adds: the least so far, slowed as the machine
  /// is.
  LayerTimes steadied(const LayerTimes& baseline);
  /// What each layer would take with the best overrides, when the baseline takes these times.
  LayerTimes best_times(LayerTimes baseline) const;

  target::TunableKernels kernels_;
  target::KernelConfigs overrides_;
  LayerTimes first_times_;
  LayerTimes least_times_;  ///< of the baseline
  Machine machine_;
  std::optional<std::set<std::string>> layers_;
  std::optional<int> patience_;
  std::map<std::string, History> histories_;
  std::map<std::string, double> shares_;  ///< of each layer that has gained: its time over the baseline's
};

}  // namespace ingot::driver
