// Outputs, the parts of Concats and the results of regions are written where they belong. A tensor can be
// that for one of them only, and not if its place is fixed already.
#include <algorithm>

#include "ir/schedule.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// A Concat has no place for its first part while the size of a later one is unknown.
void compute_concats(Graph& graph, bool all) {
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (node.kind != NodeKind::Concat || (!all && graph.dependencies(id) == node.sources())) continue;
    node.value = inline_reads(graph, element_of(graph, node, node.axes()),
                              [&](TensorId part) { return graph[part].kind == NodeKind::Reshape; });
    node.kind = NodeKind::Compute;
    node.operands.clear();
  }
}

class Copies {
 public:
  explicit Copies(Graph& graph)
      : graph_(graph), schedule_(graph), placed_(graph.size()), dense_(graph.size()) {}

  void run() {
    const std::vector<TensorId> order = graph_.order();
    for (const TensorId id : order) keep_dense(id);
    for (Port& output : graph_.outputs) {
      graph_.work_for({.layers = {output.name}});
      claim(output.tensor, Schedule::kTop);
    }
    for (StateUpdate& update : graph_.updates) {
      graph_.work_for({.layers = {graph_[update.state].name}});
      hand_on(update.next);
    }
    separate(graph_.checks);
    for (const TensorId id : order) {
      Node& node = graph_[id];
      graph_.work_for(node);
      for (TensorId& operand : node.operands) {
        if (node.kind == NodeKind::Concat) claim_part(operand, schedule_.scope_of(id));
        if (node.kind == NodeKind::Loop) operand = copy_of(operand);
        if (node.kind == NodeKind::If || node.kind == NodeKind::Size) operand = source_of(operand);
      }
      for (size_t region = 0; region < node.regions.size(); ++region) {
        for (TensorId& result : node.regions[region].results) {
          node.kind == NodeKind::If ? claim(result, schedule_.scope_inside(id, region)) : hand_on(result);
        }
        separate(node.regions[region].checks);
      }
    }
  }

 private:
  TensorId source_of(TensorId tensor) const {
    while (graph_[tensor].kind == NodeKind::Reshape) tensor = graph_[tensor].operands.front();
    return tensor;
  }

  TensorId copy_of(TensorId tensor) {
    const Shape& shape = graph_[tensor].shape;
    const Tensor source = graph_.tensor(source_of(tensor));
    return graph_
        .compute(shape, [&](const Indices& i) { return source(reshape_indices(i, shape, source.shape())); })
        .id();
  }

  void claim(TensorId& tensor, Schedule::Scope scope) {
    const TensorId source = source_of(tensor);
    const bool movable = graph_[source].is_step() || graph_[source].kind == NodeKind::Concat;
    if (movable && !placed_[source] && schedule_.scope_of(source) == scope) {
      placed_[source] = true;
    } else {
      tensor = copy_of(tensor);
    }
  }

  void claim_part(TensorId& part, Schedule::Scope scope) {
    if (dense_[source_of(part)]) {
      part = copy_of(part);
    } else {
      claim(part, scope);
    }
  }

  /// A Kernel's body knows no strides.
  void keep_dense(TensorId id) {
    if (graph_[id].kind != NodeKind::Kernel) return;
    dense_[id] = true;
    for (TensorId& operand : graph_[id].operands) {
      operand = source_of(operand);
      dense_[operand] = true;
    }
  }

  /// The next carried values overwrite the Parameters one after another, so none may come straight from one.
  /// The same goes for States.
  void hand_on(TensorId& result) {
    const NodeKind kind = graph_[source_of(result)].kind;
    if (kind == NodeKind::Parameter || kind == NodeKind::State) result = copy_of(result);
    result = copy_of(result);
  }

  /// Each check gets a node of its own, which runs in the check's region and is tested at once.
  void separate(std::vector<Check>& checks) {
    for (Check& check : checks) {
      const Node& condition = graph_[source_of(check.condition)];
      check.condition = condition.is_computed() ? graph_.add(condition).id() : copy_of(check.condition);
    }
  }

  Graph& graph_;
  Schedule schedule_;
  std::vector<bool> placed_;
  std::vector<bool> dense_;
};

}  // namespace

void insert_copies(Graph& graph, bool whole_buffers) {
  compute_concats(graph, whole_buffers);
  Copies(graph).run();
}

}  // namespace ingot::passes
