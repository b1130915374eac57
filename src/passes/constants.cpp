#include <algorithm>
#include <ranges>

#include "ir/evaluate.h"
#include "passes/analysis.h"
#include "passes/passes.h"
#include "support/error.h"
#include "support/parallel.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// A constant that is this much larger than what it is made from is computed at run time, not stored.
constexpr int64_t kMostGrowth = 64;
constexpr int64_t kAlwaysStoredBytes = int64_t{1} << 20;

/// The constants that kernels or results refer to, and that are worth storing.
std::vector<TensorId> constants_to_store(const Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  const std::vector<TensorId> order = graph.order();
  std::vector<int64_t> origin_bytes(graph.size());
  for (const TensorId id : order) {
    if (graph[id].kind == NodeKind::Constant) origin_bytes[id] = byte_estimate(graph[id]);
    for (const TensorId source : graph[id].sources()) {
      origin_bytes[id] = std::min(origin_bytes[id] + origin_bytes[source], int64_t{1} << 48);
    }
  }
  std::vector<bool> needed(graph.size());
  for (const TensorId id : graph.results()) needed[id] = true;
  std::vector<TensorId> stored;
  for (const TensorId id : std::views::reverse(order)) {
    if (!needed[id] || graph[id].kind == NodeKind::Constant) continue;
    if (constant[id] && byte_estimate(graph[id]) <= kAlwaysStoredBytes + kMostGrowth * origin_bytes[id]) {
      stored.push_back(id);
    } else {
      for (const TensorId source : graph.dependencies(id)) needed[source] = true;
    }
  }
  return stored;
}

}  // namespace

void fold_constants(Graph& graph) {
  const std::vector<TensorId> stored = constants_to_store(graph);
  std::vector<Bytes> values(stored.size());
  parallel_for(stored.size(), [&](size_t i) { values[i] = evaluate(graph, {stored[i]}).front(); });
  for (size_t i = 0; i < stored.size(); ++i) {
    Node& node = graph[stored[i]];
    node = {.kind = NodeKind::Constant,
            .dtype = node.dtype,
            .shape = node.shape,
            .name = node.name,
            .data = values[i]};
  }
  std::erase_if(graph.checks, [&](const Check& check) {
    const Node& condition = graph[check.condition];
    if (condition.kind == NodeKind::Constant && constant_element(condition, 0).is(0))
      refuse("{}", check.message);
    return condition.kind == NodeKind::Constant;
  });

  // The weights as they were imported are no longer needed, and may be most of the compiler's memory.
  std::vector<bool> live(graph.size());
  for (const TensorId id : graph.order()) live[id] = true;
  for (TensorId id = 0; id < graph.size(); ++id) {
    if (!live[id]) graph[id].data = {};
  }
}

}  // namespace ingot::passes
