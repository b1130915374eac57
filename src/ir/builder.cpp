#include "ir/builder.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ir/rewrite.h"

namespace ingot::ir {

void Builder::add_together(Block statements) {
  std::vector<Expr> roots;
  for (Stmt& stmt : statements) {
    for (const Expr* operand : operands_of(stmt)) roots.push_back(*operand);
  }
  std::unordered_map<Expr, int> uses;
  for (const Expr& root : roots) ++uses[root];
  for (const Expr& part : subexpressions(roots)) {
    for (const Expr& arg : part.args()) ++uses[arg];
  }
  std::unordered_set<Expr> changing;  // which have another value each time
  for (const Stmt& stmt : statements) {
    if (const auto* assign = std::get_if<Assign>(&stmt)) changing.insert(assign->variable);
  }
  for (const Expr& part : subexpressions(roots)) {
    if (std::ranges::any_of(part.args(), [&](const Expr& arg) { return changing.contains(arg); }))
      changing.insert(part);
  }
  // Each value is named just before its first use, which keeps few of them alive at once. Scalar indices are
  // left as they are, for they fold into addressing modes.
  Bindings done;
  const std::function<Expr(const Expr&)> name_shared = [&](const Expr& expr) {
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    std::vector<Expr> args = expr.args();
    for (Expr& arg : args) arg = name_shared(arg);
    const Expr rebuilt = with_args(expr, std::move(args));
    const bool shared = uses[expr] > 1 && expr.op() != Op::Var && !changing.contains(expr) &&
                        expr.type() != Type(DType::Index);
    return done[expr] = shared ? let("t", rebuilt) : rebuilt;
  };
  for (Stmt& stmt : statements) {
    for (Expr* operand : operands_of(stmt)) *operand = name_shared(*operand);
    add(std::move(stmt));
  }
}

Expr Builder::let(const std::string& name, const Expr& value) {
  if (value.op() == Op::Const || (value.op() == Op::Var && !mutables_.contains(value))) return value;
  Expr named = variable(fresh(name), value.type(), value.bounds());
  if (!named.is_const()) add(Let{named, value});
  return named;
}

Expr Builder::let_below(const std::string& name, const Expr& value, const Expr& extent) {
  if (((value >= 0) & (value < extent)).is(1) && value.args().empty()) return value;
  Expr named = counter(fresh(name), extent);
  if (!named.is_const()) add(Let{named, value});
  return named;
}

Expr Builder::mutable_variable(const std::string& name, const Expr& initial) {
  Expr named = variable(fresh(name), initial.type());
  mutables_.insert(named);
  add(Let{named, initial, true});
  return named;
}

Block Builder::nested(const Body& body) {
  Block outer = std::exchange(block_, {});
  body();
  return std::exchange(block_, std::move(outer));
}

void Builder::loop(const std::string& name, const Expr& begin, const Expr& end, const Expr& extent,
                   const LoopBody& body) {
  if (extent.is(0)) return;
  const Expr index = counter(fresh(name), extent);
  if (index.is_const()) return branch(begin < end, [&] { body(index); });
  add(For{index, begin, end, 1, nested([&] { body(index); })});
}

void Builder::loops(const std::string& name, const std::vector<Expr>& extents,
                    const std::function<void(const std::vector<Expr>&)>& body) {
  std::vector<Expr> indices;
  const Body next = [&] {
    if (indices.size() == extents.size()) return body(indices);
    const Expr& extent = extents[indices.size()];
    loop(name, 0, extent, extent, [&](const Expr& index) {
      indices.push_back(index);
      next();
    });
  };
  next();
}

void Builder::repeat_while(const Expr& condition, const Expr& most, const Body& body) {
  const Expr end = let("most", most);
  add(For{variable(fresh("turn"), DType::Index), 0, end, 1, nested(body), condition});
}

void Builder::branch(const Expr& condition, const Body& then, const Body& otherwise) {
  if (condition.is_const()) return condition.is(1) ? then() : otherwise();
  Block taken = nested(then);
  add(If{condition, std::move(taken), nested(otherwise)});
}

}  // namespace ingot::ir
