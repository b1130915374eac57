#include "target/tuning.h"

#include <algorithm>
#include <span>

#include "runtime/format.h"
#include "support/text.h"

namespace ingot::target {
namespace {

std::string hash_of(const std::string& description) {
  runtime::Checksum checksum;
  checksum.add(std::as_bytes(std::span(description)));
  return split(checksum.line("kernel"), ' ').front();
}

}  // namespace

KernelConfig KernelConfig::with(const KernelConfig& changes) const {
  KernelConfig changed = *this;
  for (const Knob& knob : kKnobs) {
    if (changes.*knob.value != kUnset) changed.*knob.value = changes.*knob.value;
  }
  return changed;
}

KernelConfig Tuning::choose(const TunableKernel& asked) {
  const std::string key = hash_of(asked.description);
  const KernelConfig wanted = overrides.contains(key) ? overrides.at(key) : KernelConfig();
  KernelConfig config = asked.config;
  for (const Knob& knob : kKnobs) {
    int64_t& value = config.*knob.value;
    if (value == KernelConfig::kUnset) continue;
    if (starts_poor) value = knob.least;
    if (wanted.*knob.value == KernelConfig::kUnset) continue;
    const int64_t limit = asked.limits.*knob.value;
    value = std::clamp(wanted.*knob.value, knob.least,
                       limit == KernelConfig::kUnset ? knob.most : std::clamp(limit, knob.least, knob.most));
  }
  TunableKernel& kernel = kernels[key];
  kernel.description = asked.description;
  kernel.layers.insert(asked.layers.begin(), asked.layers.end());
  kernel.config = kernel.config.with(config);
  kernel.limits = kernel.limits.with(asked.limits);
  return config;
}

bool Tuning::is_unused() const {
  return !overrides.empty() &&
         std::ranges::none_of(overrides, [&](const auto& entry) { return kernels.contains(entry.first); });
}

}  // namespace ingot::target
