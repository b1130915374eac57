#include "ir/rewrite.h"

#include <algorithm>
#include <unordered_set>

namespace ingot::ir {
namespace {

void collect(const Expr& expr, std::unordered_set<Expr>& seen, std::vector<Expr>& found) {
  if (!seen.insert(expr).second) return;
  for (const Expr& arg : expr.args()) collect(arg, seen, found);
  found.push_back(expr);
}

Expr rebuild(const Expr& expr, Bindings& done, const std::function<Expr(const Expr&)>& rule) {
  if (const auto found = done.find(expr); found != done.end()) return found->second;
  std::vector<Expr> args;
  args.reserve(expr.args().size());
  for (const Expr& arg : expr.args()) args.push_back(rebuild(arg, done, rule));
  return done.emplace(expr, rule(with_args(expr, std::move(args)))).first->second;
}

}  // namespace

std::vector<Expr> subexpressions(const std::vector<Expr>& roots) {
  std::unordered_set<Expr> seen;
  std::vector<Expr> found;
  for (const Expr& root : roots) {
    if (root.defined()) collect(root, seen, found);
  }
  return found;
}

std::vector<Expr> find_all(Op op, const std::vector<Expr>& roots) {
  std::vector<Expr> found = subexpressions(roots);
  std::erase_if(found, [op](const Expr& expr) { return expr.op() != op; });
  return found;
}

bool contains(const Expr& expr, const Expr& part) {
  if (expr.args().empty()) return expr == part;
  const std::vector<Expr> parts = subexpressions({expr});
  return std::ranges::find(parts, part) != parts.end();
}

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  return args == expr.args() ? expr : make(expr.op(), expr.type(), std::move(args), expr.attribute());
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule) {
  Bindings done;
  return rebuild(expr, done, rule);
}

Expr substitute(const Expr& expr, Bindings bindings) {
  return rebuild(expr, bindings, [](const Expr& rebuilt) { return rebuilt; });
}

Bindings bind(const std::vector<Expr>& from, const std::vector<Expr>& to) {
  Bindings bindings;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!from[i].is_const()) bindings.emplace(from[i], to.at(i));
  }
  return bindings;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  if (condition.is(1)) return {};
  if (condition.op() != Op::And) return {condition};
  std::vector<Expr> parts = conjuncts(condition.arg(0));
  for (const Expr& part : conjuncts(condition.arg(1))) {
    if (std::ranges::find(parts, part) == parts.end()) parts.push_back(part);
  }
  return parts;
}

Expr all_of(const std::vector<Expr>& conditions) {
  Expr all = bool_const(true);
  for (const Expr& condition : conditions) all = all & condition;
  return all;
}

int cost_of(const Expr& expr) {
  int cost = 0;
  for (const Expr& part : subexpressions({expr})) {
    const bool on_indices =
        part.dtype() == DType::Index || (part.dtype() == DType::Bool && !part.reads_memory());
    if (!on_indices) cost += cost_of(part.op());
  }
  return cost;
}

}  // namespace ingot::ir
