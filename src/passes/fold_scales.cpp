#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// `expr` = accumulator * scale + shift
struct Affine {
  Expr expr;
  Expr scale;
  Expr shift;
};

/// The longest chain of operations with per-channel constants that every use of the accumulator goes through.
Affine affine_prefix(const Node& node, const std::vector<bool>& constant) {
  const auto per_channel = [&](const Expr& operand) {
    return std::ranges::all_of(subexpressions({operand}), [&](const Expr& part) {
      if (part.op() == Op::Var) return !is_symbol(part) && contains(node.weight, part);
      return part.op() != Op::Read || constant[tensor_of(part)];
    });
  };
  const Expr accumulator = node.accumulator();
  Affine chain{accumulator, int_const(accumulator.type(), 1), int_const(accumulator.type(), 0)};
  while (true) {
    const Expr user = sole_user(node.value, chain.expr);
    if (!user.defined() || user.args().size() != 2) return chain;
    const bool on_left = user.arg(0) == chain.expr;
    const Expr& other = user.arg(on_left ? 1 : 0);
    if (!per_channel(other)) return chain;
    if (user.op() == Op::Add || (user.op() == Op::Sub && on_left)) {
      chain = {user, chain.scale, apply(user.op(), {chain.shift, other})};
    } else if (user.op() == Op::Mul || (user.op() == Op::Div && on_left)) {
      chain = {user, apply(user.op(), {chain.scale, other}), apply(user.op(), {chain.shift, other})};
    } else {
      return chain;
    }
  }
}

/// An infinite scale does not distribute over a sum.
bool is_finite(Graph& graph, const Expr& scale, const Node& node) {
  const Expr stored = materialize(graph, abs(scale) < highest(scale.type()), node);
  const Bytes flags = evaluate(graph, {tensor_of(stored)}).front();
  return std::ranges::count(flags.view(), std::byte{0}) == 0;
}

}  // namespace

void fold_scales(Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (node.kind != NodeKind::Contract || !is_float(node.accumulator_type) || node.weight.op() != Op::Read ||
        node.weight.dtype() != node.accumulator_type || !constant[tensor_of(node.weight)]) {
      continue;
    }
    const Affine chain = affine_prefix(node, constant);
    if (chain.scale.is(1) || !is_finite(graph, chain.scale, node)) continue;
    node.weight = materialize(graph, node.weight * materialize(graph, chain.scale, node), node);
    const Expr shifted = chain.shift.is(0) ? node.accumulator() : node.accumulator() + chain.shift;
    node.value = substitute(node.value, {{chain.expr, shifted}});
  }
}

}  // namespace ingot::passes
