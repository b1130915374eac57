// Exporters from TensorFlow and JAX spell an embedding as a one-hot matrix times a table. That is a gather.
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Whether an integer Expr of the one reduction axis, and of constants, has that axis's own value.
bool counts_steps(Graph& graph, const Node& node, const Expr& label, const std::vector<bool>& constant) {
  const Expr step = node.reduction_axes().front();
  if (!reads_only_constants(constant, label) || find_all(Op::Var, {label}) != std::vector{step}) return false;
  const Expr error = cast(DType::I64, label) - cast(DType::I64, step);
  return range_of_constant(graph, tensor_of(materialize(graph, error, {step}, node.reduction))) ==
         Interval{0, 0};
}

/// The node's sum, if its term is zero but where the step equals some integer.
Expr sum_as_gather(Graph& graph, const Node& node, const std::vector<bool>& constant) {
  const Expr step = node.reduction_axes().front();
  const Expr term = inline_reads(graph, node.term, [&](TensorId id) {
    return graph[id].kind == NodeKind::Compute && !graph[id].reduces() && graph[id].tile.empty();
  });
  for (const Expr& test : find_all(Op::Eq, {term})) {
    const size_t side = contains(test.arg(0), step) ? 0 : 1;
    const Expr& chosen = test.arg(1 - side);
    if (!is_integer(chosen.dtype()) || chosen.dtype() == DType::U64 || contains(chosen, step)) continue;
    const Expr hot = substitute(term, {{test, bool_const(true)}});
    if (!hot.is_const() || !substitute(term, {{test, bool_const(false)}}).is(0) ||
        !counts_steps(graph, node, test.arg(side), constant)) {
      continue;
    }
    const Expr row = cast(DType::Index, chosen);
    const Expr inside = clamp(row, 0, node.reduction.front() - 1);
    const Expr weight = substitute(materialize(graph, node.weight, node), {{step, inside}});
    return select(equal(row, inside), cast(node.accumulator_type, hot) * cast(node.accumulator_type, weight),
                  0);
  }
  return {};
}

}  // namespace

void gather_one_hots(Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || node.kind != NodeKind::Contract || node.reduction.size() != 1 ||
        node.reduction[0].is(1) || node.term.op() != Op::Read || !has_known_weights(constant, node)) {
      continue;
    }
    graph.work_for(node);
    if (const Expr sum = sum_as_gather(graph, node, constant); sum.defined()) replace_sum(node, sum);
  }
}

}  // namespace ingot::passes
