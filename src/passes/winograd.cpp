// Winograd's F(m, k) makes m outputs of a window of k taps from m + k - 1 products, where a convolution takes
// m k. Along two axes, for a filter g and an input patch d:
//
//   Y = A' [ sum over channels of (G g G') * (B' d B) ] A
//
// The transforms are Computes whose tile is a whole patch, so the kernel generator shares their partial sums;
// the sum over channels is a Contract with the patch's points as batches.
#include <algorithm>
#include <ranges>

#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"
#include "passes/toom_cook.h"
#include "passes/tuned.h"

namespace ingot::passes {
namespace {

using namespace ir;
using Variant = ToomCook;
using Line = ToomCook::Line;

/// Eight points cost accuracy, which only five taps along one axis repay.
std::vector<Variant> variants(const Node& node) {
  const int64_t taps = node.reduction.front().attribute();
  std::vector<Variant> all;
  for (int64_t points = taps + 1; points <= (node.reduction.size() == 2 && taps == 5 ? 8 : 6); points += 2)
    all.push_back({points + 1 - taps, taps});
  return all;
}

/// Of the products. More points would magnify bfloat16's rounding too much.
DType operand_type(const Node& node, const Variant& variant) {
  return variant.points() == 4 ? node.term.dtype() : DType::F32;
}

Expr pick(const Line& choices, const Expr& position) {
  Expr chosen = choices.back();
  for (size_t i = choices.size() - 1; i-- > 0;) chosen = select(equal(position, i), choices[i], chosen);
  return chosen;
}

/// The element at `wanted` of a patch that is transformed along each axis, the first one first.
Expr transform_patch(const Variant& variant, Line (Variant::*transform)(const Line&) const,
                     const ElementFunction& element, const Indices& wanted) {
  if (wanted.empty()) return element({});
  Line line;
  for (int64_t point = 0; point < variant.points(); ++point) {
    const auto slice = [&](Indices outer) {
      outer.emplace_back(point);
      return element(outer);
    };
    line.push_back(transform_patch(variant, transform, slice, {wanted.begin(), wanted.end() - 1}));
  }
  return pick((variant.*transform)(line), wanted.back());
}

/// For each reduction axis but the last, the output axis along which it moves one step at a time. Empty
/// unless they all have one, and the same odd length.
std::vector<size_t> sliding_axes(const Node& node) {
  const Indices axes = node.axes();
  const Indices taps = node.reduction_axes();
  std::vector<size_t> found;
  for (size_t tap = 0; tap + 1 < taps.size(); ++tap) {
    const auto slides = [&](const Expr& output) {
      return !output.is_const() && substitute(node.term, {{output, output + 1}}) ==
                                       substitute(node.term, {{taps[tap], taps[tap] + 1}});
    };
    const int64_t length = node.reduction[tap].as_int().value_or(0);
    if (length < 3 || length % 2 == 0 || node.reduction[tap] != node.reduction.front() ||
        !contains(node.term, taps[tap]))
      return {};
    const auto axis = std::ranges::find_if(axes, slides);
    if (axis == axes.end() || std::ranges::count(found, axis - axes.begin()) > 0) return {};
    found.push_back(axis - axes.begin());
  }
  return found;
}

bool is_candidate(const Node& node, const std::vector<bool>& constant, const target::Target& target) {
  const bool is_mixed = target.mixes_precision && node.term.defined() && node.term.dtype() == DType::BF16;
  const std::optional<AxisRoles> roles = axis_roles(node);
  return roles && roles->batches.empty() && node.reduction.size() <= 3 &&
         (node.term.dtype() == DType::F32 || is_mixed) && node.accumulator_type == DType::F32 &&
         has_known_weights(constant, node) && !node.reduction.empty() &&
         contains(node.weight, node.reduction_axes().back()) && !node.reduction.back().is(1) &&
         !sliding_axes(node).empty() && !variants(node).empty();
}

/// Cycles for the layer: the direct way if `variant` is null. Weights come from memory, being used only once.
double estimate_cycles(const Node& node, const Variant* variant, const target::Target& target) {
  constexpr double kMemoryBytesPerCycle = 10;
  constexpr double kCyclesPerTransformedVector = 5;
  const int64_t step = variant != nullptr ? variant->outputs : 1;
  Shape grid(node.shape.begin(), node.shape.end() - 1);
  int64_t points = 1;
  for (const size_t axis : sliding_axes(node)) {
    grid[axis] = ceil_div(grid[axis], step);
    points *= variant != nullptr ? variant->points() : node.reduction.front().attribute();
  }
  const int64_t tiles = element_estimate(grid);
  const int64_t channels = estimate(node.shape.back());
  const int64_t depth = estimate(node.reduction.back());

  const DType operands = variant != nullptr ? operand_type(node, *variant) : node.term.dtype();
  const MacUnit unit =
      mac_unit_of({.term = cast(operands, node.term), .weight = cast(operands, node.weight)}, target);
  const double arithmetic = choose_tile(tiles, channels, variant != nullptr, unit, target).cycles *
                            static_cast<double>(points * depth) / unit.depth;
  const double memory =
      static_cast<double>(points * depth * channels * size_of(operands)) / kMemoryBytesPerCycle;
  const int64_t vectors = (depth + unit.lanes - 1) / unit.lanes + (channels + unit.lanes - 1) / unit.lanes;
  const double transforms = variant != nullptr ? static_cast<double>(tiles * points * vectors) : 0;
  return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory) +
         transforms * kCyclesPerTransformedVector;
}

/// [point..., depth, channel]
Tensor transform_filters(Graph& graph, const Node& node, const Variant& variant) {
  const Tensor matrix =
      graph.from_elements(DType::F32, {variant.points(), variant.taps}, variant.filter_matrix());
  Tensor filters = graph.tensor(tensor_of(materialize(graph, cast(DType::F32, node.weight), node)));
  const size_t axes = node.reduction.size() - 1;
  for (size_t axis = 0; axis < axes; ++axis) {
    Shape shape = filters.shape();
    shape[axis] = variant.points();
    filters = graph.compute(shape, [&](const Indices& i) {
      Expr sum;
      for (Indices at = i; const int64_t tap : std::views::iota(0, variant.taps)) {
        at[axis] = tap;
        const Expr product = matrix({i[axis], tap}) * filters(at);
        sum = tap == 0 ? product : sum + product;
      }
      return axis + 1 < axes ? sum : cast(operand_type(node, variant), sum);
    });
  }
  return filters;
}

void rewrite_convolution(Graph& graph, Node& node, const Variant& variant) {
  const std::vector<size_t> sliding = sliding_axes(node);
  const auto rows = std::ssize(node.shape) - 1;
  // [tile..., point..., channel]
  const auto tiled = [&](Indices outer, const Indices& point, const Expr& channel) {
    outer.resize(rows);
    outer.insert(outer.end(), point.begin(), point.end());
    outer.push_back(channel);
    return outer;
  };
  const auto point_of = [&](const Indices& i) { return Indices(i.begin() + rows, i.end() - 1); };
  Shape grid = node.shape;
  for (const size_t axis : sliding) grid[axis] = ceil_div(grid[axis], variant.outputs);
  const Shape points(sliding.size(), variant.points());

  const Tensor patches = graph.compute(tiled(grid, points, node.reduction.back()), [&](const Indices& i) {
    const auto input = [&](const Indices& point) {
      Indices at = tiled(i, {}, 0);
      Expr needed = bool_const(true);
      for (size_t k = 0; const size_t axis : sliding) {
        at[axis] = i[axis] * variant.outputs + point[k++];
        needed = needed & (at[axis] < node.shape[axis] + variant.taps - 1);
      }
      Indices taps(sliding.size(), 0);
      taps.push_back(i.back());
      return cast(DType::F32, select(needed, substitute(node.term, bind_axes(node, at, taps)), 0));
    };
    return cast(operand_type(node, variant),
                transform_patch(variant, &Variant::transform_input, input, point_of(i)));
  });
  patches.node().tile.assign(patches.rank(), 1);
  std::fill_n(patches.node().tile.begin() + rows, sliding.size(), variant.points());

  const Tensor filters = transform_filters(graph, node, variant);
  const Tensor products = graph.contract(
      tiled(grid, points, node.shape.back()), DType::F32, {node.reduction.back()},
      [&](const Indices& i, const Indices& r) { return patches(tiled(i, point_of(i), r[0])); },
      [&](const Indices& i, const Indices& r) {
        Indices at = point_of(i);
        at.insert(at.end(), {r[0], i.back()});
        return filters(at);
      });

  const Indices axes = node.axes();
  Indices tile = axes;
  Indices within;
  for (const size_t axis : sliding) {
    tile[axis] = axes[axis] / variant.outputs;
    within.push_back(axes[axis] % variant.outputs);
  }
  const auto product = [&](const Indices& point) { return products(tiled(tile, point, axes.back())); };
  const Expr sum = transform_patch(variant, &Variant::transform_output, product, within);
  replace_sum(node, sum);
  node.tile.assign(axes.size(), 1);
  for (const size_t axis : sliding) node.tile[axis] = variant.outputs;
}

}  // namespace

void apply_winograd(Graph& graph, const target::Target& target) {
  // A gain must be clear to be worth larger weights and a digit of accuracy. Scalar targets are short of
  // memory.
  constexpr double kLeastGain = 1.2;
  if (target.is_c || lanes_of(target, DType::F32) == 1) return;
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !is_candidate(node, constant, target)) continue;
    const std::vector<Variant> all = variants(node);
    const auto cycles = [&](const Variant& variant) { return estimate_cycles(node, &variant, target); };
    const Variant& best = *std::ranges::min_element(all, {}, cycles);
    graph.work_for(node);
    const bool gains = cycles(best) * kLeastGain < estimate_cycles(node, nullptr, target);
    const int64_t outputs =
        tuned(graph, node, target, {.winograd = gains ? best.outputs : 0}, {.winograd = all.back().outputs})
            .winograd;
    const auto chosen = std::ranges::find(all, outputs, &Variant::outputs);
    if (chosen != all.end()) rewrite_convolution(graph, node, *chosen);
  }
}

}  // namespace ingot::passes
