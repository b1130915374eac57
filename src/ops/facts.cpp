// An inequality is proved from one fact at a time: it holds if it has at least that fact's slack. An equality
// between dimensions replaces one spelling with the other, so that both end up the same Expr.
#include "ops/facts.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace ingot::ops {
namespace {

using ir::Op;

bool compares_sizes(const Expr& x) {
  return (x.op() == Op::Eq || x.op() == Op::Lt || x.op() == Op::Le) && x.arg(0).dtype() == DType::Index;
}

/// What is at least zero if `a < b` or `a <= b` holds.
Expr slack_of(const Expr& inequality) {
  return inequality.arg(1) - inequality.arg(0) - (inequality.op() == Op::Lt ? 1 : 0);
}

bool proves(const ir::Graph& graph, const Expr& condition) {
  if (condition.is_const()) return condition.is(1);
  const auto is_inequality = [](const Expr& x) { return compares_sizes(x) && x.op() != Op::Eq; };
  return std::ranges::any_of(graph.facts, [&](const Expr& fact) {
    if (fact == condition) return true;
    return is_inequality(fact) && is_inequality(condition) && (slack_of(fact) <= slack_of(condition)).is(1);
  });
}

/// Of two equal dimensions, the one to keep: a number, or else the shorter, or else the more tightly bounded.
bool is_plainer(const Expr& a, const Expr& b) {
  const auto rank = [](const Expr& x) {
    return std::tuple(!x.is_const(), ir::subexpressions({x}).size(), x.bounds().max);
  };
  return rank(a) < rank(b);
}

/// Cancels the ends of slices that are joined again: max(n - 1, 0) + min(n, 1) is n.
Expr cancel_limits(const Expr& sum) {
  const Expr other = ir::rewrite(sum, [](const Expr& x) {
    const bool is_capped = x.op() == Op::Min && x.dtype() == DType::Index && x.arg(1).is_const();
    return is_capped ? x.arg(0) - max(x.arg(0) - x.arg(1), 0) : x;
  });
  return is_plainer(other, sum) ? other : sum;
}

Expr simplify_node(const ir::Graph& graph, const Expr& x) {
  if (x.is_const()) return x;
  if (x.dtype() == DType::Bool) {
    if (proves(graph, x)) return ir::bool_const(true);
    const bool differs = compares_sizes(x) && x.op() == Op::Eq &&
                         (proves(graph, x.arg(0) < x.arg(1)) || proves(graph, x.arg(1) < x.arg(0)));
    return differs || proves(graph, ~x) ? ir::bool_const(false) : x;
  }
  if (x.dtype() != DType::Index) return x;
  for (const Expr& fact : graph.facts) {
    if (!compares_sizes(fact) || fact.op() != Op::Eq) continue;
    const size_t kept = is_plainer(fact.arg(1), fact.arg(0)) ? 1 : 0;
    if (x == fact.arg(1 - kept)) return fact.arg(kept);
  }
  if (x.op() == Op::Add) return cancel_limits(x);
  if (x.op() != Op::Min && x.op() != Op::Max) return x;
  for (const size_t lower : {0, 1}) {
    if (proves(graph, x.arg(lower) <= x.arg(1 - lower))) return x.arg(x.op() == Op::Min ? lower : 1 - lower);
  }
  return x;
}

}  // namespace

void assume(ir::Graph& graph, const Expr& condition) {
  for (const Expr& fact : ir::conjuncts(given_facts(graph, condition))) graph.facts.push_back(fact);
}

Expr given_facts(const ir::Graph& graph, const Expr& expr) {
  if (expr.is_const()) return expr;
  return ir::rewrite(expr, [&](const Expr& x) { return simplify_node(graph, x); });
}

Tensor given_facts(const Tensor& x) {
  Shape shape = x.shape();
  for (Expr& dimension : shape) dimension = given_facts(x.graph(), dimension);
  return respelled(x, shape);
}

Tensor respelled(const Tensor& x, const Shape& shape) {
  return shape == x.shape() ? x : x.graph().compute(shape, x);
}

Tensor spelled_like(const Tensor& x, const Tensor& model) {
  Shape shape = x.shape();
  for (int axis = 0; x.rank() == model.rank() && axis < x.rank(); ++axis) {
    if (given_facts(x.graph(), equal(shape[axis], model.dim(axis))).is(1)) shape[axis] = model.dim(axis);
  }
  return respelled(x, shape);
}

}  // namespace ingot::ops
