// Constant parts of a kernel's Exprs move into tensors of their own, laid out as the kernel reads them. Then
// the evaluator computes every tensor that does not depend on the inputs.
#include <algorithm>

#include "ir/evaluate.h"
#include "ir/polynomial.h"
#include "ir/rewrite.h"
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

int64_t source_bytes(const Graph& graph, const Node& node) {
  int64_t bytes = 0;
  for (const TensorId source : node.sources()) bytes += byte_estimate(graph[source]);
  return bytes;
}

class Hoisting {
 public:
  Hoisting(Graph& graph, const std::vector<bool>& constant, const Node& node)
      : graph_(graph), constant_(constant), node_(node) {}

  Expr hoist(const Expr& expr) {
    if (!expr.reads_memory()) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Expr result = stored(expr);
    if (!result.defined()) {
      std::vector<Expr> args = expr.args();
      for (Expr& arg : args) arg = hoist(arg);
      result = with_args(expr, std::move(args));
    }
    return done_[expr] = result;
  }

 private:
  bool is_constant(const Expr& expr) const {
    return std::ranges::all_of(subexpressions({expr}), [&](const Expr& part) {
      if (part.op() == Op::Var)
        return !is_symbol(part) && !part.extent().defined() && part != node_.accumulator();
      return part.op() != Op::Read || constant_[tensor_of(part)];
    });
  }

  bool is_read_along_lanes(const Expr& expr) const {
    if (expr.op() != Op::Read || std::ranges::any_of(expr.args(), &Expr::reads_memory)) return false;
    const auto stride =
        stride_of(position_of(graph_, expr), node_.shape.empty() ? Expr(0) : node_.axes().back());
    // Where the reduction is what gets vectorised, it is already contiguous.
    const auto along = [&](const Expr& operand) {
      return std::ranges::all_of(find_all(Op::Read, {operand}), [&](const Expr& read) {
        return stride_of(position_of(graph_, read), node_.reduction_axes().back()) == Expr(1);
      });
    };
    return (stride && (stride->is(0) || stride->is(1))) ||
           (!node_.reduction.empty() && along(node_.term) && along(expr));
  }

  /// The Read of a new tensor that holds `expr`, unless that would be larger than its sources, or no better.
  Expr stored(const Expr& expr) {
    if (expr.dtype() == DType::Index || !is_constant(expr)) return {};
    if (is_read_along_lanes(expr) && !find_all(Op::Var, {expr}).empty()) return expr;
    Expr read = materialize(graph_, expr, node_);
    const Node& added = graph_[tensor_of(read)];
    if (added.shape.empty()) {
      return constant_element({.dtype = added.dtype, .data = evaluate(graph_, {tensor_of(read)}).front()}, 0);
    }
    return byte_estimate(added) <= source_bytes(graph_, added) ? read : Expr();
  }

  Graph& graph_;
  const std::vector<bool>& constant_;
  const Node& node_;
  Bindings done_;
};

void hoist_constants(Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed()) continue;
    Hoisting hoisting(graph, constant, node);
    node.value = hoisting.hoist(node.value);
    if (node.kind == NodeKind::Contract && !node.tile.empty()) continue;  // its operands are packed
    const Expr term = node.reduces() ? hoisting.hoist(node.term) : Expr();
    if (node.weight.defined()) node.weight = hoisting.hoist(node.weight);
    node.term = term;
  }
}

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
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    if (!needed[*id] || graph[*id].kind == NodeKind::Constant) continue;
    if (constant[*id] && byte_estimate(graph[*id]) <= kAlwaysStoredBytes + kMostGrowth * origin_bytes[*id]) {
      stored.push_back(*id);
    } else {
      for (const TensorId source : graph.dependencies(*id)) needed[source] = true;
    }
  }
  return stored;
}

}  // namespace

void fold_constants(Graph& graph) {
  hoist_constants(graph);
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
