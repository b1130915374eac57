// Winograd's F(m x m, 3 x 3) makes m x m outputs from (m + 2)^2 products where a convolution takes 9 m^2:
//
//   Y = A' [ sum over channels of (G g G') * (B' d B) ] A
//
// for a filter g and an input patch d. The transforms are Computes whose tile is a whole patch, so the kernel
// generator shares their partial sums; the sum over channels is a Contract with the patch's points as
// batches. The interpolation points are 0, 1, -1, 2, -2 and infinity.
#include <algorithm>

#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;
using Line = std::vector<Expr>;

struct Variant {
  int64_t outputs;  ///< along each axis of a tile
  Line (*transform_input)(const Line&);
  Line (*transform_output)(const Line&);
  std::vector<Expr> filter_matrix;  ///< G, with three columns

  int64_t points() const { return outputs + 2; }
  /// Of the products. F(4, 3) would magnify bfloat16's rounding too much.
  DType operand_type(const Node& node) const { return outputs == 2 ? node.term.dtype() : DType::F32; }
};

Line input_for_2(const Line& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Line output_for_2(const Line& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

Line input_for_4(const Line& d) {
  const Expr even_at_1 = fma(d[2], -4, d[4]);
  const Expr odd_at_1 = fma(d[1], -4, d[3]);
  const Expr even_at_2 = d[4] - d[2];
  const Expr odd_at_2 = d[3] - d[1];
  return {fma(d[0] - d[2], 4, even_at_2), even_at_1 + odd_at_1,         even_at_1 - odd_at_1,
          fma(odd_at_2, 2, even_at_2),    fma(odd_at_2, -2, even_at_2), fma(odd_at_2, -4, d[5] - d[3])};
}

Line output_for_4(const Line& m) {
  const Expr even_at_1 = m[1] + m[2];
  const Expr odd_at_1 = m[1] - m[2];
  const Expr even_at_2 = m[3] + m[4];
  const Expr odd_at_2 = m[3] - m[4];
  return {m[0] + even_at_1 + even_at_2, fma(odd_at_2, 2, odd_at_1), fma(even_at_2, 4, even_at_1),
          fma(odd_at_2, 8, odd_at_1 + m[5])};
}

std::vector<Variant> variants() {
  return {{2, input_for_2, output_for_2, {1, 0, 0, 0.5, 0.5, 0.5, 0.5, -0.5, 0.5, 0, 0, 1}},
          {4,
           input_for_4,
           output_for_4,
           {0.25, 0, 0, -1 / 6.0, -1 / 6.0, -1 / 6.0, -1 / 6.0, 1 / 6.0, -1 / 6.0, 1 / 24.0, 1 / 12.0,
            1 / 6.0, 1 / 24.0, -1 / 12.0, 1 / 6.0, 0, 0, 1}}};
}

Expr pick(const Line& choices, const Expr& position) {
  Expr chosen = choices.back();
  for (size_t i = choices.size() - 1; i-- > 0;) chosen = select(equal(position, i), choices[i], chosen);
  return chosen;
}

/// Element (row, column) of a square of `size` elements that is transformed along both axes.
Expr transform_square(Line (*transform)(const Line&), int64_t size,
                      const std::function<Expr(int64_t, int64_t)>& element, const Expr& row,
                      const Expr& column) {
  Line picked;
  for (int64_t x = 0; x < size; ++x) {
    Line line;
    for (int64_t y = 0; y < size; ++y) line.push_back(element(y, x));
    picked.push_back(pick(transform(line), row));
  }
  return pick(transform(picked), column);
}

/// Whether the node is [..., y, x, channel] over [3, 3, depth], with a window that moves one step at a time.
bool is_candidate(const Node& node, const std::vector<bool>& constant, const target::Target& target) {
  const bool is_mixed = target.mixes_precision && node.term.defined() && node.term.dtype() == DType::BF16;
  const std::optional<AxisRoles> roles = axis_roles(node);
  if (!roles || !roles->batches.empty() || roles->rows.size() < 2 || node.reduction.size() != 3 ||
      !node.reduction[0].is(3) || !node.reduction[1].is(3) ||
      (node.term.dtype() != DType::F32 && !is_mixed) || node.accumulator_type != DType::F32 ||
      !has_known_weights(constant, node)) {
    return false;
  }
  const auto slides = [&](const Expr& output, const Expr& tap) {
    return substitute(node.term, {{output, output + 1}}) == substitute(node.term, {{tap, tap + 1}});
  };
  const Indices axes = node.axes();
  const Indices taps = node.reduction_axes();
  return slides(axes.end()[-3], taps[0]) && slides(axes.end()[-2], taps[1]);
}

/// Cycles for the layer: the direct way if `variant` is null. Weights come from memory, being used only once.
double estimate_cycles(const Node& node, const Variant* variant, const target::Target& target) {
  constexpr double kMemoryBytesPerCycle = 10;
  constexpr double kCyclesPerTransformedVector = 5;
  const int64_t step = variant != nullptr ? variant->outputs : 1;
  Shape grid(node.shape.begin(), node.shape.end() - 1);
  for (auto extent = grid.end() - 2; extent != grid.end(); ++extent) *extent = ceil_div(*extent, step);
  const int64_t tiles = element_estimate(grid);
  const int64_t channels = estimate(node.shape.back());
  const int64_t depth = estimate(node.reduction.back());
  const int64_t points = variant != nullptr ? variant->points() * variant->points() : 9;

  const DType operands = variant != nullptr ? variant->operand_type(node) : node.term.dtype();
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

/// [row, column, depth, channel]
Tensor transform_filters(Graph& graph, const Node& node, const Variant& variant) {
  const Tensor matrix = graph.from_elements(DType::F32, {variant.points(), 3}, variant.filter_matrix);
  const auto combine = [&](const Expr& point, const std::function<Expr(int)>& tap) {
    return matrix({point, 0}) * tap(0) + matrix({point, 1}) * tap(1) + matrix({point, 2}) * tap(2);
  };
  const Tensor filters = graph.tensor(tensor_of(materialize(graph, cast(DType::F32, node.weight), node)));
  const Tensor half = graph.compute(
      {variant.points(), 3, filters.dim(2), filters.dim(3)},
      [&](const Indices& i) { return combine(i[0], [&](int y) { return filters({y, i[1], i[2], i[3]}); }); });
  return graph.compute({variant.points(), variant.points(), half.dim(2), half.dim(3)}, [&](const Indices& i) {
    return cast(variant.operand_type(node),
                combine(i[1], [&](int x) { return half({i[0], x, i[2], i[3]}); }));
  });
}

void rewrite_convolution(Graph& graph, Node& node, const Variant& variant) {
  const size_t y = node.shape.size() - 3;
  const size_t x = y + 1;
  // [..., tile row, tile column, point row, point column, channel]
  const auto tiled = [&](Indices outer, const Expr& row, const Expr& column, const Expr& channel) {
    outer.resize(x + 1);
    outer.insert(outer.end(), {row, column, channel});
    return outer;
  };
  Shape grid = node.shape;
  for (const size_t axis : {y, x}) grid[axis] = ceil_div(grid[axis], variant.outputs);
  const int64_t points = variant.points();

  const Tensor patches =
      graph.compute(tiled(grid, points, points, node.reduction.back()), [&](const Indices& i) {
        const auto input = [&](int64_t row, int64_t column) {
          Indices at(i.begin(), i.end() - 2);
          at[y] = i[y] * variant.outputs + row;
          at[x] = i[x] * variant.outputs + column;

          const Expr needed = (at[y] < node.shape[y] + 2) & (at[x] < node.shape[x] + 2);
          return cast(DType::F32,
                      select(needed, substitute(node.term, bind_axes(node, at, {0, 0, i.back()})), 0));
        };
        return cast(variant.operand_type(node),
                    transform_square(variant.transform_input, points, input, i[x + 1], i[x + 2]));
      });
  patches.node().tile.assign(patches.rank(), 1);
  patches.node().tile[x + 1] = patches.node().tile[x + 2] = points;

  const Tensor filters = transform_filters(graph, node, variant);
  const Tensor products = graph.contract(
      tiled(grid, points, points, node.shape.back()), DType::F32, {node.reduction.back()},
      [&](const Indices& i, const Indices& r) { return patches(tiled(i, i[x + 1], i[x + 2], r[0])); },
      [&](const Indices& i, const Indices& r) { return filters({i[x + 1], i[x + 2], r[0], i.back()}); });

  const Indices axes = node.axes();
  Indices tile = axes;
  for (const size_t axis : {y, x}) tile[axis] = axes[axis] / variant.outputs;
  const auto product = [&](int64_t row, int64_t column) {
    return products(tiled(tile, row, column, axes.back()));
  };
  const Expr sum = transform_square(variant.transform_output, points, product, axes[y] % variant.outputs,
                                    axes[x] % variant.outputs);
  node = {.dtype = node.dtype,
          .shape = node.shape,
          .name = node.name,
          .layers = node.layers,
          .value = substitute(node.value, {{node.accumulator(), sum}}),
          .origin = node.origin};
  node.tile.assign(axes.size(), 1);
  node.tile[y] = node.tile[x] = variant.outputs;
}

}  // namespace

void apply_winograd(Graph& graph, const target::Target& target) {
  // A gain must be clear to be worth larger weights and a digit of accuracy. Scalar targets are short of
  // memory.
  constexpr double kLeastGain = 1.2;
  if (target.is_c || lanes_of(target, DType::F32) == 1) return;
  const std::vector<bool> constant = find_constants(graph);
  const std::vector<Variant> all = variants();
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !is_candidate(node, constant, target)) continue;
    const auto cycles = [&](const Variant& variant) { return estimate_cycles(node, &variant, target); };
    const Variant& best = *std::ranges::min_element(all, {}, cycles);
    graph.work_for(node);
    if (cycles(best) * kLeastGain < estimate_cycles(node, nullptr, target))
      rewrite_convolution(graph, node, best);
  }
}

}  // namespace ingot::passes
