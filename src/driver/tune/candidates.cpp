#include "driver/tune/candidates.h"

#include <algorithm>

namespace ingot::driver {
namespace {

using target::KernelConfig;
using Changes = std::vector<KernelConfig>;
constexpr int64_t kUnset = KernelConfig::kUnset;

Changes settings(const target::TunableKernel& kernel, int64_t KernelConfig::* knob,
                 const std::vector<int64_t>& values) {
  Changes changes;
  for (const int64_t value : values) {
    const int64_t limit = kernel.limits.*knob;
    if (kernel.config.*knob != kUnset && (limit == kUnset || value <= limit))
      changes.emplace_back().*knob = value;
  }
  return changes;
}

/// Loads and multiply-adds for each output, as if ragged tiles were whole. It only orders the trials.
double rough_cost(const KernelConfig& tile, const KernelConfig& extents) {
  const auto tiles = [](int64_t extent, int64_t side) { return (extent + side - 1) / side; };
  return static_cast<double>(tiles(extents.rows, tile.rows) * tiles(extents.vectors, tile.vectors) *
                             (tile.rows * tile.vectors + tile.rows + tile.vectors));
}

/// For each width, the best height whose accumulators and weights fit in so many registers.
Changes tiles_within(const KernelConfig& extents, int64_t registers) {
  const auto cost = [&](const KernelConfig& tile) { return rough_cost(tile, extents); };
  Changes tiles;
  for (int64_t vectors = 1; vectors <= std::min(extents.vectors, target::kMostTileVectors); ++vectors) {
    Changes heights;
    for (int64_t rows = 1; rows <= std::min({extents.rows, target::kMostTileRows, registers / vectors - 1});
         ++rows)
      heights.push_back({.rows = rows, .vectors = vectors});
    if (!heights.empty()) tiles.push_back(std::ranges::min(heights, {}, cost));
  }
  std::ranges::stable_sort(tiles, {}, cost);
  tiles.resize(std::min<size_t>(tiles.size(), 4));
  return tiles;
}

std::vector<Changes> tile_changes(const target::TunableKernel& kernel, int64_t registers) {
  const KernelConfig& now = kernel.config;
  if (now.rows == kUnset) return {settings(kernel, &KernelConfig::vectors, {4, 2, 1, 8})};
  Changes neighbours;
  for (const int64_t rows : {now.rows - 1, now.rows + 1}) {
    if (rows > 0 && rows <= std::min(kernel.limits.rows, target::kMostTileRows) &&
        (rows + 1) * now.vectors < registers)
      neighbours.push_back({.rows = rows, .vectors = now.vectors});
  }
  // Epilogues and windows want registers too, so smaller tiles get their turn.
  return {tiles_within(kernel.limits, registers - 1), tiles_within(kernel.limits, registers / 2 + 2),
          tiles_within(kernel.limits, registers / 4 + 2), neighbours};
}

Changes thread_changes(const target::TunableKernel& kernel, int64_t threads) {
  if (threads == 1) return {};
  std::vector<int64_t> counts;
  if (kernel.config.threads < threads) counts.push_back(target::kAllThreads);
  for (int64_t count = 1; count < threads; count *= 2) counts.push_back(count);
  Changes changes = settings(kernel, &KernelConfig::threads, counts);
  if (kernel.config.threads > 1)
    std::ranges::copy(settings(kernel, &KernelConfig::by_channels, {0, 1}), std::back_inserter(changes));
  return changes;
}

}  // namespace

Changes candidates_for(const target::TunableKernel& kernel, const Machine& machine) {
  std::vector<Changes> kinds = tile_changes(kernel, machine.vector_registers);
  kinds.insert(kinds.begin() + 1,
               {thread_changes(kernel, machine.threads), settings(kernel, &KernelConfig::prefetch, {0, 1}),
                settings(kernel, &KernelConfig::block_tiles, {0, 1, 8, 32, 128})});
  kinds.insert(kinds.begin(), settings(kernel, &KernelConfig::winograd, {4, 2, 0, 6}));
  size_t longest = 0;
  for (Changes& kind : kinds) {
    std::erase_if(kind,
                  [&](const KernelConfig& change) { return kernel.config.with(change) == kernel.config; });
    longest = std::max(longest, kind.size());
  }
  Changes all;
  for (size_t place = 0; place < longest; ++place) {
    for (const Changes& kind : kinds) {
      if (place < kind.size() && std::ranges::count(all, kind[place]) == 0) all.push_back(kind[place]);
    }
  }
  return all;
}

}  // namespace ingot::driver
