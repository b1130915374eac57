#include "driver/tune/search.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "runtime/measure.h"

namespace ingot::driver {
namespace {

using target::KernelConfig;
using target::KernelConfigs;

bool touches(const target::TunableKernel& kernel, const std::set<std::string>& layers) {
  return std::ranges::any_of(kernel.layers, [&](const std::string& layer) { return layers.contains(layer); });
}

double time_of(const std::string& layer, const LayerTimes& times) {
  return times.contains(layer) ? times.at(layer) : 0;
}

double total(const LayerTimes& times) {
  const auto values = std::views::values(times);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

double time_of(const target::TunableKernel& kernel, const LayerTimes& times) {
  double us = 0;
  for (const std::string& layer : kernel.layers) us += time_of(layer, times);
  return us;
}

void keep_least(LayerTimes& least, const LayerTimes& times) {
  for (const auto& [layer, us] : times)
    least[layer] = std::min(least.try_emplace(layer, us).first->second, us);
}

Search::Search(target::TunableKernels kernels, KernelConfigs overrides, LayerTimes times, Machine machine)
    : kernels_(std::move(kernels)),
      overrides_(std::move(overrides)),
      first_times_(std::move(times)),
      machine_(machine) {
  if (overrides_.empty()) least_times_ = first_times_;
}

void Search::note_tried(const std::string& kernel, const KernelConfig& change) {
  histories_[kernel].tried.insert(change);
}

KernelConfigs Search::propose(size_t most) {
  // Of those that share a layer, the one with the fewest trials goes first. Otherwise the slowest does.
  std::vector<std::tuple<size_t, double, std::string>> queue;
  for (const auto& [key, kernel] : kernels_) {
    const double us = time_of(kernel, first_times_);
    if (us > 0 && (!layers_ || touches(kernel, *layers_)) && histories_[key].since_gain != patience_)
      queue.emplace_back(histories_[key].tried.size(), -us, key);
  }
  std::ranges::sort(queue);
  KernelConfigs changes;
  std::set<std::string> taken;
  for (const std::string& key : std::views::elements<2>(queue)) {
    const target::TunableKernel& kernel = kernels_.at(key);
    if (changes.size() == most || touches(kernel, taken)) continue;
    History& history = histories_[key];
    for (const KernelConfig& change : candidates_for(kernel, machine_)) {
      if (!history.tried.insert(change).second) continue;
      changes[key] = change;
      ++history.since_gain;
      taken.insert(kernel.layers.begin(), kernel.layers.end());
      break;
    }
  }
  return changes;
}

KernelConfigs Search::overrides(const KernelConfigs& changes) const {
  KernelConfigs all = overrides_;
  for (const auto& [key, change] : changes) all[key] = all[key].with(change);
  return all;
}

std::map<std::string, double> Search::judge(const KernelConfigs& changes, const target::TunableKernels& built,
                                            const LayerTimes& times, const LayerTimes& baseline_times) {
  const LayerTimes baseline = steadied(baseline_times);
  const LayerTimes best = best_times(baseline);
  std::map<std::string, double> speedups;
  std::set<std::string> gained;
  for (const auto& [key, change] : changes) {
    const target::TunableKernel& kernel = kernels_.at(key);
    const double us = time_of(kernel, times);
    speedups[key] = us > 0 ? time_of(kernel, best) / us : 0;
    if (speedups[key] < kLeastSpeedup) continue;
    overrides_[key] = overrides_[key].with(change);
    histories_[key].since_gain = 0;
    gained.insert(kernel.layers.begin(), kernel.layers.end());
  }
  for (const std::string& layer : gained) {
    if (time_of(layer, baseline) > 0) shares_[layer] = time_of(layer, times) / baseline.at(layer);
  }
  // Another algorithm has other kernels.
  std::erase_if(kernels_, [&](const auto& entry) {
    return touches(entry.second, gained) && !built.contains(entry.first);
  });
  for (const auto& [key, kernel] : built) {
    if (touches(kernel, gained)) kernels_[key] = kernel;
  }
  return speedups;
}

LayerTimes Search::steadied(const LayerTimes& baseline) {
  constexpr double kMostDrift = 1.1;
  keep_least(least_times_, baseline);
  std::vector<double> drifts;
  for (const auto& [layer, us] : baseline) {
    if (least_times_[layer] > 0) drifts.push_back(us / least_times_[layer]);
  }
  const double drift = drifts.empty() ? 1 : std::min(runtime::median(drifts), kMostDrift);
  LayerTimes steady = least_times_;
  for (auto& [layer, us] : steady) us *= drift;
  return steady;
}

LayerTimes Search::best_times(LayerTimes baseline) const {
  for (const auto& [layer, share] : shares_) baseline[layer] *= share;
  return baseline;
}

double Search::estimated_speedup() const {
  return shares_.empty() ? 1 : total(first_times_) / total(best_times(first_times_));
}

}  // namespace ingot::driver
