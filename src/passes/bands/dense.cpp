// A dense layer needs all of a feature map at once. As a sum over the rows' own products it needs one row at
// a time, and can end a band. This has to be settled before its weights are packed, and so before bands are.
#include <algorithm>

#include "passes/analysis.h"
#include "passes/bands/plans.h"
#include "passes/contraction.h"

namespace ingot::passes::bands {
namespace {

using namespace ir;

/// With shorter rows, adding up their sums would take a good part of the time.
constexpr int64_t kLeastRowTerms = 64;
/// A source that is this much smaller than the largest tensor is not worth it.
constexpr int64_t kMostShrinkage = 8;

/// The rows of the tensor that a Contract flattens, if it is a dense layer on one sample.
std::optional<int64_t> rows_of_source(const Graph& graph, const Node& node) {
  if (!axis_roles(node) || node.term.op() != Op::Read || element_count(node.shape) != node.shape.back())
    return {};
  const Node& source = graph[tensor_of(node.term)];
  const auto outermost = std::ranges::find_if(source.shape, [](const Expr& extent) { return !extent.is(1); });
  const bool flattens = element_count(source.shape) == element_count(node.reduction) &&
                        position_of(graph, node.term) == flatten(node.reduction_axes(), node.reduction);
  if (!flattens || source.kind == NodeKind::Input || outermost == source.shape.end() ||
      !static_shape(source.shape))
    return {};
  return outermost->as_int();
}

void split(Graph& graph, Node& node, int64_t rows) {
  const Expr length = element_count(node.reduction) / rows;
  const auto in_row = [&](const Expr& operand) {
    return [&node, length, operand](const Indices& i, const Indices& r) {
      Indices outputs = node.axes();
      outputs.back() = i[1];
      return substitute(operand, bind_axes(node, outputs, unflatten(i[0] * length + r[0], node.reduction)));
    };
  };
  graph.work_for(node);
  const Tensor sums = graph.contract({rows, node.shape.back()}, node.accumulator_type, {length},
                                     in_row(node.term), in_row(node.weight));
  node.kind = NodeKind::Compute;
  node.reduction = {rows};
  node.term = sums({node.reduction_axes().front(), node.axes().back()});
  node.weight = {};
}

}  // namespace

void split_dense_layers(Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  const std::vector<TensorId> order = graph.order();
  int64_t largest = 0;
  for (const TensorId id : order) {
    if (graph[id].is_computed() && !constant[id]) largest = std::max(largest, byte_estimate(graph[id]));
  }
  for (const TensorId id : order) {
    Node& node = graph[id];
    const std::optional<int64_t> rows = constant[id] ? std::nullopt : rows_of_source(graph, node);
    const auto is_constant = [&](const Expr& read) { return constant[tensor_of(read)]; };
    if (!rows || !std::ranges::all_of(find_all(Op::Read, {node.weight}), is_constant)) continue;
    const int64_t source_bytes = byte_estimate(graph[tensor_of(node.term)]);
    const int64_t sum_bytes = element_estimate(node.shape) * size_of(node.accumulator_type);
    if (element_estimate(node.reduction) >= *rows * kLeastRowTerms &&
        source_bytes * kMostShrinkage >= largest && source_bytes >= 4 * sum_bytes) {
      split(graph, node, *rows);
    }
  }
}

}  // namespace ingot::passes::bands
