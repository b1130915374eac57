// The choices that the kernel generators leave open. The cost model fills them, and tuning overrides it.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace ingot::target {

/// Any values within the knobs' ranges give correct code.
struct KernelConfig {
  static constexpr int64_t kUnset = -1;

  int64_t winograd = kUnset;     ///< the m of F(m, k): 2, 4 or 6. Any other is a direct convolution
  int64_t rows = kUnset;         ///< of the register tile
  int64_t vectors = kUnset;      ///< in each of those rows
  int64_t block_tiles = kUnset;  ///< that meet all the weights before the next ones start; 0 for all
  int64_t prefetch = kUnset;     ///< whether the next panel of weights is fetched ahead
  int64_t threads = kUnset;      ///< the most that share the step
  int64_t by_channels = kUnset;  ///< whether they divide its channels, sooner than its rows

  /// With the values that `changes` sets.
  KernelConfig with(const KernelConfig& changes) const;
  auto operator<=>(const KernelConfig&) const = default;
};

struct Knob {
  std::string_view name;
  int64_t KernelConfig::* value;
  int64_t least;
  int64_t most;
};

constexpr int64_t kMostTileRows = 16;
constexpr int64_t kMostTileVectors = 8;
constexpr int64_t kAllThreads = 4096;
constexpr std::array<Knob, 7> kKnobs = {{
    {"winograd", &KernelConfig::winograd, 0, 6},
    {"rows", &KernelConfig::rows, 1, kMostTileRows},
    {"vectors", &KernelConfig::vectors, 1, kMostTileVectors},
    {"block_tiles", &KernelConfig::block_tiles, 0, 1 << 20},
    {"prefetch", &KernelConfig::prefetch, 0, 1},
    {"threads", &KernelConfig::threads, 1, kAllThreads},
    {"by_channels", &KernelConfig::by_channels, 0, 1},
}};

/// All the nodes of one description.
struct TunableKernel {
  std::string description;
  std::set<std::string> layers;
  KernelConfig config;  ///< as it was built; what does not apply to it is unset
  KernelConfig limits;  ///< where its shape sets one, such as the rows that it has
};

/// Both are keyed by the hash of a kernel's description.
using KernelConfigs = std::map<std::string, KernelConfig>;
using TunableKernels = std::map<std::string, TunableKernel>;

/// The overrides for one compilation, and the kernels that it asked about.
struct Tuning {
  KernelConfigs overrides;
  bool starts_poor = false;  ///< whether each knob's least value takes the place of the cost model's
  TunableKernels kernels;

  /// `asked.config`, with overrides for the values that it sets.
  KernelConfig choose(const TunableKernel& asked);
  /// Whether there are overrides, and all are for other kernels.
  bool is_unused() const;
};

}  // namespace ingot::target
