#include <algorithm>

#include "passes/passes.h"

namespace ingot::passes {

using namespace ir;

void insert_copies(Graph& graph) {
  const auto source_of = [&](TensorId tensor) {
    while (graph[tensor].kind == NodeKind::Reshape) tensor = graph[tensor].operands.front();
    return tensor;
  };
  const auto copy_of = [&](TensorId tensor) {
    const Shape& shape = graph[tensor].shape;
    const Tensor source = graph.tensor(source_of(tensor));
    return graph
        .compute(shape, [&](const Indices& i) { return source(reshape_indices(i, shape, source.shape())); })
        .id();
  };
  // Outputs and the parts of Concats are written where they belong, which a tensor can be for one of them.
  std::vector<bool> placed(graph.size());
  const auto claim = [&](TensorId& tensor) {
    const TensorId source = source_of(tensor);
    const NodeKind kind = graph[source].kind;
    if (kind == NodeKind::Input || kind == NodeKind::Constant || placed[source]) tensor = copy_of(tensor);
    placed[source] = true;
  };
  const std::vector<TensorId> order = graph.order();
  for (Port& output : graph.outputs) {
    graph.current_layers = {output.name};
    claim(output.tensor);
  }
  for (const TensorId id : order) {
    if (graph[id].kind != NodeKind::Concat) continue;
    graph.current_layers = graph[id].layers;
    std::ranges::for_each(graph[id].operands, claim);
  }
  // A check is tested after the step that computes it.
  for (Check& check : graph.checks) {
    check.condition = source_of(check.condition);
    if (!graph[check.condition].is_computed()) check.condition = copy_of(check.condition);
  }
}

}  // namespace ingot::passes
