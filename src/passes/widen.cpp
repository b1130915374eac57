// A convolution with fewer output channels than a vector has lanes wastes the rest. So several neighbouring
// outputs along the last row axis are taken as the channels of one: the window grows to cover all of theirs,
// and each has zero weights where its own does not reach. In memory the result is the same tensor.
#include <algorithm>
#include <unordered_set>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// The outputs along `axis` slide a window over reduction axis `tap`, `stride` taps at a time.
struct Slide {
  size_t axis = 0;
  size_t tap = 0;
  int64_t stride = 1;
};

std::optional<Slide> find_slide(const Node& node, const PaddedRead& term) {
  const Indices axes = node.axes();
  const Indices taps = node.reduction_axes();
  if (axes.empty()) return {};
  const size_t channel_axes = contains(node.weight, axes.back()) ? 1 : 0;
  if (axes.size() <= channel_axes || (channel_axes > 0 && contains(node.term, axes.back()))) return {};
  const size_t axis = axes.size() - 1 - channel_axes;
  if (contains(node.weight, axes[axis]) || axes[axis].is_const()) return {};
  for (size_t tap = 0; tap < taps.size(); ++tap) {
    for (const Expr& index : taps[tap].is_const() ? Indices() : term.read.args()) {
      const int64_t stride = stride_of(index, axes[axis]).value_or(0).as_int().value_or(0);
      if (stride > 0 && substitute(node.term, {{axes[axis], axes[axis] + 1}}) ==
                            substitute(node.term, {{taps[tap], taps[tap] + stride}})) {
        return Slide{axis, tap, stride};
      }
    }
  }
  return {};
}

/// How many neighbours to join; 1 unless that is clearly faster.
int64_t choose_neighbours(const Node& node, const Slide& slide, const target::Target& target) {
  constexpr double kLeastGain = 1.15;
  const MacUnit unit = choose_mac_unit(node, target, true);
  const int64_t extent = node.shape[slide.axis].as_int().value_or(1);
  const int64_t channels = slide.axis + 1 < node.shape.size() ? estimate(node.shape.back()) : 1;
  const int64_t window = node.reduction[slide.tap].attribute();
  const int64_t terms = element_estimate(node.reduction);
  const auto cycles = [&](int64_t count) {
    const int64_t steps = terms / window * (window + (count - 1) * slide.stride) / unit.depth;
    const int64_t vectors = (count * channels + unit.lanes - 1) / unit.lanes;
    // With one vector, each multiply-add needs a load of its own.
    const double each = vectors == 1 ? 1.15 : 1;
    return static_cast<double>(vectors) * (static_cast<double>(steps) * each + cost_of(node.value) / 2.0) /
           static_cast<double>(count);
  };
  // One channel is otherwise summed along the window, with a load for each operand.
  const double run = static_cast<double>(std::min<int64_t>(estimate(node.reduction.back()), unit.lanes));
  double best = (channels > 1 ? cycles(1) : 3 * static_cast<double>(terms) / run + 16) / kLeastGain;
  int64_t chosen = 1;
  for (int64_t count = 2; count <= unit.lanes; ++count) {
    if (extent % count != 0 || cycles(count) >= best) continue;
    best = cycles(count);
    chosen = count;
  }
  return chosen;
}

void redefine_as(Graph& graph, TensorId id, Node regrouped) {
  const TensorId added = graph.add(std::move(regrouped)).id();
  Node& node = graph[id];
  node = {.kind = NodeKind::Reshape,
          .dtype = node.dtype,
          .shape = node.shape,
          .operands = {added},
          .origin = node.origin};
}

void widen(Graph& graph, TensorId id, const Slide& slide, int64_t count) {
  const Node node = graph[id];
  const bool has_channels = slide.axis + 1 < node.shape.size();
  const Expr channels = has_channels ? node.shape.back() : 1;
  const Expr& window = node.reduction[slide.tap];
  Node wide = node;
  wide.shape.resize(slide.axis + 1);
  wide.shape.back() = wide.shape.back() / count;
  wide.shape.push_back(channels * count);
  wide.reduction[slide.tap] = window + (count - 1) * slide.stride;

  Indices first = wide.axes();
  const Expr neighbour = first.back() / channels;
  first.back() = first.back() % channels;
  first.resize(node.shape.size());
  first[slide.axis] = first[slide.axis] * count;
  Indices own = first;
  own[slide.axis] = first[slide.axis] + neighbour;
  Indices taps = wide.reduction_axes();
  wide.term = substitute(node.term, bind_axes(node, first, taps));
  wide.value = substitute(node.value, ir::bind(node.axes(), own));
  Expr& tap = taps[slide.tap];
  tap = tap - neighbour * slide.stride;
  const Expr weight =
      select((tap >= 0) & (tap < window), substitute(node.weight, bind_axes(node, own, taps)), 0);
  wide.weight = materialize(graph, weight, wide);

  const auto suits_lanes = [&](const Expr& read) {
    return !contains(read, wide.axes()[slide.axis]) ||
           stride_of(position_of(graph, read), wide.axes().back()) == Expr(1);
  };
  if (!std::ranges::all_of(find_all(Op::Read, {wide.value}), suits_lanes)) return;
  redefine_as(graph, id, std::move(wide));
}

/// Whether it is a depthwise convolution with a few outputs for each channel.
bool has_small_multiplier(const Graph& graph, const Node& node, const PaddedRead& term,
                          const target::Target& target) {
  const std::optional<AxisRoles> roles = axis_roles(node);
  const int lanes = lanes_of(target, node.accumulator_type);
  const int64_t multiplier = node.shape.back().attribute();
  return roles && roles->batches.size() == 1 && roles->batches.front() + 2 == node.shape.size() &&
         node.shape.end()[-2].is_const() && multiplier < lanes && lanes % multiplier == 0 &&
         !contains(term.inside, node.axes().end()[-2]) &&
         stride_of(position_of(graph, term.read), node.axes().end()[-2]) == Expr(1);
}

/// The map generator then takes it, and repeats each input across its lanes.
void merge_multiplier(Graph& graph, TensorId id) {
  const Node& node = graph[id];
  Node merged = node;
  merged.shape.pop_back();
  merged.shape.back() = merged.shape.back() * node.shape.back();
  const Bindings axes = ir::bind(node.axes(), reshape_indices(merged.axes(), merged.shape, node.shape));
  merged.transform([&](const Expr& expr) { return substitute(expr, axes); });
  redefine_as(graph, id, std::move(merged));
}

}  // namespace

void widen_convolutions(Graph& graph, const target::Target& target) {
  if (target.is_c || target.vector_bits == 0) return;
  const std::vector<bool> constant = find_constants(graph);
  const std::vector<TensorId> order = graph.order();
  std::unordered_set<TensorId> reshaped;
  for (const TensorId id : order) {
    const Node& node = graph[id];
    const std::optional<PaddedRead> term =
        node.kind == NodeKind::Contract ? as_padded_read(node.term) : std::nullopt;
    if (constant[id] || !term || !has_known_weights(constant, node) || node.shape.empty() ||
        !node.shape.back().is_const())
      continue;
    graph.work_for(node);
    const std::optional<Slide> slide = find_slide(node, *term);
    const int64_t count = slide ? choose_neighbours(node, *slide, target) : 1;
    if (has_small_multiplier(graph, node, *term, target)) {
      merge_multiplier(graph, id);
    } else if (slide && count > 1 && !contains(term->inside, node.reduction_axes().back())) {
      widen(graph, id, *slide,
            count);  // the contract generator cannot test for padding along its innermost run
    }
    if (node.kind == NodeKind::Reshape) reshaped.insert(id);
  }
  if (reshaped.empty()) return;
  for (const TensorId id : graph.order()) {
    graph[id].transform([&](const Expr& expr) {
      return inline_reads(graph, expr, [&](TensorId source) { return reshaped.contains(source); });
    });
  }
}

}  // namespace ingot::passes
