// What is in memory after some layers have run depends only on which they are, and not on their order. So the
// search goes through such sets by size, keeping for each the order with the lowest peak. That is exact until
// a graph has more sets of one size than the beam holds.
#include <algorithm>

#include "passes/bands/layers.h"

namespace ingot::passes::bands {
namespace {

/// The search takes about beam * layers * layers steps.
constexpr int64_t kSearchSteps = 4'000'000;
constexpr int64_t kWidestBeam = 256;

struct Prefix {
  std::vector<int> order;
  std::vector<bool> is_done;
  std::vector<bool> is_started;  ///< of each home
  std::vector<int> reads_left;   ///< of each home
  int64_t live = 0;
  int64_t peak = 0;
};

/// A prefix, and one more layer.
struct Move {
  int64_t peak = 0;
  int64_t live = 0;
  size_t prefix = 0;
  int layer = 0;

  auto operator<=>(const Move&) const = default;
};

Prefix empty_prefix(const Layers& layers) {
  Prefix prefix{{},
                std::vector<bool>(layers.size()),
                std::vector<bool>(layers.size()),
                std::vector<int>(layers.size())};
  for (const Layer& layer : layers)
    prefix.reads_left[layer.home] += static_cast<int>(layer.uses.size()) + (layer.is_result ? 1 : 0);
  return prefix;
}

Move move_of(const Layers& layers, const Prefix& prefix, int next) {
  const Layer& layer = layers[next];
  const int64_t live = prefix.live + (prefix.is_started[layer.home] ? 0 : layers[layer.home].bytes);
  const auto is_spent = [&](int source) { return prefix.reads_left[source] == 1; };
  const int64_t shared = std::ranges::any_of(layer.overwritable, is_spent) ? layer.bytes : 0;
  Move move{.peak = std::max(prefix.peak, live - shared + layer.scratch_bytes), .live = live, .layer = next};
  std::map<int, int> reads;
  for (const int source : layer.sources) {
    const int home = layers[source].home;
    if (++reads[home] == prefix.reads_left[home]) move.live -= layers[home].bytes;
  }
  return move;
}

Prefix extended(const Layers& layers, Prefix prefix, const Move& move) {
  prefix.order.push_back(move.layer);
  prefix.is_done[move.layer] = true;
  prefix.is_started[layers[move.layer].home] = true;
  for (const int source : layers[move.layer].sources) --prefix.reads_left[layers[source].home];
  prefix.live = move.live;
  prefix.peak = move.peak;
  return prefix;
}

std::vector<int> ready_layers(const Layers& layers, const Prefix& prefix) {
  std::vector<int> ready;
  for (int next = 0; next < std::ssize(layers); ++next) {
    if (prefix.is_done[next]) continue;
    if (layers[next].is_fixed) return ready.empty() ? std::vector{next} : ready;
    if (std::ranges::all_of(layers[next].sources, [&](int source) { return prefix.is_done[source]; }))
      ready.push_back(next);
  }
  return ready;
}

std::vector<Prefix> next_beam(const Layers& layers, const std::vector<Prefix>& beam, int64_t width) {
  std::vector<Move> moves;
  for (size_t prefix = 0; prefix < beam.size(); ++prefix) {
    for (const int next : ready_layers(layers, beam[prefix]))
      moves.emplace_back(move_of(layers, beam[prefix], next)).prefix = prefix;
  }
  std::ranges::sort(moves, std::less());
  std::vector<Prefix> longer;
  std::set<std::vector<bool>> seen;
  for (const Move& move : moves) {
    std::vector<bool> is_done = beam[move.prefix].is_done;
    is_done[move.layer] = true;
    if (seen.insert(std::move(is_done)).second) longer.push_back(extended(layers, beam[move.prefix], move));
    if (std::ssize(longer) == width) break;
  }
  return longer;
}

}  // namespace

std::vector<ir::TensorId> order_for_memory(const Layers& layers) {
  const int64_t count = std::ssize(layers);
  const int64_t width = std::clamp<int64_t>(kSearchSteps / (count * count + 1), 1, kWidestBeam);
  Prefix present = empty_prefix(layers);
  std::vector<Prefix> beam = {present};
  for (int next = 0; next < count; ++next) {
    const Move move = move_of(layers, present, next);
    present = extended(layers, std::move(present), move);
    beam = next_beam(layers, beam, width);
  }
  std::vector<ir::TensorId> order;
  for (const int position : (beam.front().peak < present.peak ? beam.front() : present).order)
    order.push_back(layers[position].id);
  return order;
}

}  // namespace ingot::passes::bands
