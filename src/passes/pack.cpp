// Packed weights are [batch..., panel, outer reduction..., step, channel in panel, depth]: the order in which
// the inner loop reads them. Packing is an ordinary Compute, which constant folding removes.
#include <algorithm>
#include <map>
#include <tuple>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"
#include "passes/patches.h"
#include "passes/tuned.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Joins the two innermost reduction axes while they are contiguous, so that few channels still fill a dot.
void lengthen_inner_run(const Graph& graph, Node& node, int depth) {
  while (node.reduction.size() > 1 && !(node.reduction.back() % depth).is(0) && node.term.op() == Op::Read) {
    Node joined = with_inner_axes_joined(node);
    if (stride_of(position_of(graph, joined.term), joined.reduction_axes().back()) != Expr(1)) return;
    node = std::move(joined);
  }
}

/// Sums that are known to be small need no 64-bit arithmetic.
void narrow_accumulator(Graph& graph, Node& node) {
  if (node.accumulator_type != DType::I64 || size_of(node.term.dtype()) > 2 ||
      size_of(node.weight.dtype()) > 2 || largest_sum(graph, node) > range_of(DType::I32).max) {
    return;
  }
  const Expr wide = node.accumulator();
  node.accumulator_type = DType::I32;
  node.value = substitute(node.value, {{wide, cast(DType::I64, node.accumulator())}});
}

/// By source, type and region.
using Conversions = std::map<std::tuple<TensorId, DType, int>, Tensor>;

/// Converts the term's whole source once. Fusion then puts that in the epilogue of its producer, if it can.
void convert_term(Graph& graph, Node& node, const PaddedRead& term, DType to, Conversions& conversions) {
  const bool shifts = size_of(to) == 1;
  const auto convert = [&](const Expr& x) {
    return shifts ? cast(to, cast(DType::U8, x) ^ 128) : cast(to, x);
  };
  const Tensor source = graph.tensor(tensor_of(term.read));
  Tensor& converted = conversions[{source.id(), to, node.origin}];
  if (!converted.defined())
    converted = graph.compute(source.shape(), [&](const Indices& i) { return convert(source(i)); });
  node.term = select(term.inside, converted(term.read.args()), convert(term.padding));
  if (!shifts) return;

  Shape shape = node.shape;
  for (const size_t row : axis_roles(node).value_or(AxisRoles{}).rows) shape[row] = 1;
  const Tensor excess = graph.reduce(shape, Op::Add, node.reduction, [&](const Indices&, const Indices&) {
    return cast(node.accumulator_type, node.weight) * (to == DType::U8 ? 128 : -128);
  });
  node.value = substitute(node.value, {{node.accumulator(), node.accumulator() - excess(node.axes())}});
}

/// For weights that are packed in each run: a Read of words that hold `value` at both values of its last
/// variable. A map makes those a vector at a time, from a transposed copy if the channels are not side by
/// side.
Expr materialize_pairs(Graph& graph, const Expr& value, Indices variables, Shape extents) {
  const Expr half = variables.back();
  const auto bits = [&](int which) {
    return cast(DType::U32, bitcast(DType::U16, substitute(value, {{half, which}}))) << 16 * which;
  };
  variables.pop_back();
  extents.pop_back();
  Expr words = materialize(graph, bits(0) | bits(1), variables, extents);
  graph[tensor_of(words)].tile.assign(extents.size(), 1);  // which keeps that copy from being inlined
  return words;
}

/// Stores a computed weight with its channels last.
void transpose_weight(Graph& graph, Node& node) {
  const auto runs_along_channels = [&](const Expr& read) {
    return stride_of(position_of(graph, read), node.axes().back()) == Expr(1);
  };
  if (std::ranges::all_of(find_all(Op::Read, {node.weight}), runs_along_channels)) return;
  node.weight =
      cast(node.weight.dtype(),
           materialize(graph, node.weight.op() == Op::Cast ? node.weight.arg(0) : node.weight, node));
}

void pack_weight(Graph& graph, Node& node, const AxisRoles& roles, const MacUnit& unit, bool is_constant) {
  const bool as_words = !is_constant && unit.weight == DType::BF16 && unit.depth == 2;
  if (as_words) transpose_weight(graph, node);
  const Indices axes = node.axes();
  const int64_t width = node.tile.back();
  Indices variables;
  Shape extents;
  Indices indices;
  const auto add_axis = [&](const Expr& index, const Expr& extent) {
    indices.push_back(index);
    extents.push_back(extent);
    return variables.emplace_back(counter("p" + std::to_string(variables.size()), extent));
  };
  Indices outputs = axes;
  for (const size_t batch : roles.batches) outputs[batch] = add_axis(axes[batch], node.shape[batch]);
  const Expr panel = add_axis(axes.back() / width, ceil_div(node.shape.back(), width));
  Indices steps = node.reduction_axes();
  for (size_t axis = 0; axis + 1 < steps.size(); ++axis)
    steps[axis] = add_axis(steps[axis], node.reduction[axis]);
  const Expr& run = node.reduction.back();
  const int64_t overlap = overlap_of_last_step(run, unit);
  const Expr whole = run / unit.depth * unit.depth;
  const Expr inner = steps.back();
  const Expr step = add_axis(inner / unit.depth, ceil_div(run, unit.depth));
  outputs.back() = panel * width + add_axis(axes.back() % width, width);
  const Expr place =
      step * unit.depth + add_axis(inner % unit.depth + select(inner < whole, 0, overlap), unit.depth);
  steps.back() = place - select(place < whole, 0, overlap);

  const Expr is_term = overlap == 0 ? place < run : (place < whole) | (place >= whole + overlap);
  const Expr inside = (outputs.back() < node.shape.back()) & is_term;
  const Expr value =
      select(inside, cast(unit.weight, substitute(node.weight, bind_axes(node, outputs, steps))), 0);
  if (as_words) {
    const Expr words = read(graph, tensor_of(materialize_pairs(graph, value, variables, extents)),
                            {indices.begin(), indices.end() - 1});
    node.weight = bitcast(unit.weight, cast(DType::U16, words >> cast(DType::U32, indices.back() * 16)));
  } else {
    node.weight = read(graph, tensor_of(materialize(graph, value, variables, extents)), indices);
  }
}

/// Whether many rows would each fetch weights that are unevenly spaced, or lie in a few sets of the cache.
bool repays_a_copy(const Graph& graph, const Node& node, const AxisRoles& roles,
                   const target::Target& target) {
  constexpr int64_t kCrowdingStride = 1024;
  constexpr int64_t kManyRows = 48;
  const Expr stride =
      stride_of(position_of(graph, node.weight), node.reduction_axes().back()).value_or(kCrowdingStride);
  return !target.is_c && (stride * size_of(node.weight.dtype()) % kCrowdingStride).is(0) &&
         element_estimate(extents_of(node, roles.rows)) >= kManyRows;
}

bool has_evenly_spaced_rows(const Graph& graph, const Node& node, const AxisRoles& roles,
                            const PaddedRead& term) {
  const Shape extents = extents_of(node, roles.rows);
  const Expr row = counter("row", element_count(extents));
  Indices axes = node.axes();
  for (size_t place = 0; const Expr& index : unflatten(row, extents)) axes[roles.rows[place++]] = index;
  const auto stride = stride_of(substitute(position_of(graph, term.read), ir::bind(node.axes(), axes)), row);
  return term.inside.is(1) && stride && stride->is_const();
}

}  // namespace

void pack_operands(Graph& graph, const target::Target& target) {
  const std::vector<bool> constant = find_constants(graph);
  Conversions conversions;
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || node.kind != NodeKind::Contract) continue;
    graph.work_for(node);
    const bool constant_weight = reads_only_constants(constant, node.weight);
    const bool known_weight = has_known_weights(constant, node);
    if (known_weight) narrow_accumulator(graph, node);
    const std::optional<AxisRoles> roles = axis_roles(node);
    const std::optional<PaddedRead> term = roles ? as_padded_read(node.term) : std::nullopt;
    if (!roles || !term) continue;
    if (node.reduction.empty()) node.reduction = {1};
    if (patch_layout(node, target)) {
      pack_for_patches(graph, node, known_weight, target);
      continue;
    }
    const MacUnit unit = choose_mac_unit(node, target, constant_weight);
    const int64_t rows = element_estimate(extents_of(node, roles->rows));
    const int64_t channels = estimate(node.shape.back());
    const RegisterTile usual =
        choose_tile(rows, channels, has_evenly_spaced_rows(graph, node, *roles, *term), unit, target);
    const target::KernelConfig tile =
        tuned(graph, node, target, {.rows = usual.rows, .vectors = usual.vectors},
              {.rows = rows, .vectors = (channels + unit.lanes - 1) / unit.lanes});
    node.tile.assign(node.shape.size(), 1);
    if (!roles->rows.empty()) node.tile[roles->rows.back()] = tile.rows;
    node.tile.back() = tile.vectors * unit.lanes;

    if (unit.term != node.term.dtype()) convert_term(graph, node, *term, unit.term, conversions);
    lengthen_inner_run(graph, node, unit.depth);
    const bool usable_in_place =
        node.weight.op() == Op::Read && unit.depth == 1 &&
        (unit.lanes == 1 || stride_of(position_of(graph, node.weight), node.axes().back()) == Expr(1));
    if (constant_weight || !usable_in_place || repays_a_copy(graph, node, *roles, target))
      pack_weight(graph, node, *roles, unit, constant_weight);
  }
}

}  // namespace ingot::passes
