// Walking and rebuilding Exprs. Each distinct subexpression is visited once.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

namespace ingot::ir {

using Bindings = std::unordered_map<Expr, Expr>;

/// The distinct subexpressions of `roots`, operands before their users. Undefined roots are skipped.
std::vector<Expr> subexpressions(const std::vector<Expr>& roots);
/// Those with this opcode.
std::vector<Expr> find_all(Op op, const std::vector<Expr>& roots);
bool contains(const Expr& expr, const Expr& part);

/// The same operation on other operands.
Expr with_args(const Expr& expr, std::vector<Expr> args);

/// Rebuilds from the leaves up; `rule` sees each node after its operands and returns what stands for it.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule);
/// Replaces subexpressions, all at once: what is put in is not searched again.
Expr substitute(const Expr& expr, Bindings bindings);
/// Binds each variable in `from` to its partner in `to`. Constants, which are axes of extent 1, are skipped.
Bindings bind(const std::vector<Expr>& from, const std::vector<Expr>& to);

/// The operands of a chain of Ands; none for `true`.
std::vector<Expr> conjuncts(const Expr& condition);
Expr all_of(const std::vector<Expr>& conditions);

/// Simple instructions that one evaluation takes, leaving out index arithmetic.
int cost_of(const Expr& expr);

}  // namespace ingot::ir
