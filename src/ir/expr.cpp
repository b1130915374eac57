#include "ir/expr.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/intern.h"

namespace ingot::ir {
namespace {

struct OpInfo {
  std::string_view name;
  int cost;
};

constexpr std::array kOps = {
#define INGOT_INFO(op, name, cost) OpInfo{name, cost},
    INGOT_OPCODES(INGOT_INFO)
#undef INGOT_INFO
};

bool is_literal(const Expr& x) {
  return x.is_const() && (x.type() == Type(DType::Index) || x.type() == Type(DType::F64));
}

/// Gives literals the type of the other operands, and all of them the same number of lanes.
Type unify(std::vector<Expr>& operands, int lanes = 1) {
  const auto rank = [](const Expr& x) { return is_literal(x) ? static_cast<int>(is_float(x.dtype())) : 2; };
  const DType dtype = std::ranges::max_element(operands, {}, rank)->dtype();
  for (const Expr& operand : operands) lanes = std::max(lanes, operand.lanes());
  for (Expr& operand : operands) {
    if (is_literal(operand) && operand.dtype() != dtype) operand = cast(dtype, operand);
    operand = broadcast(operand, lanes);
  }
  return operands.front().type();
}

Expr compare(Op op, std::vector<Expr> operands) {
  const Type type = unify(operands);
  return make(op, type.with(DType::Bool), std::move(operands));
}

Expr make_variable(std::string name, Type type, Interval bounds, const Expr& extent) {
  if (bounds.min == bounds.max) return int_const(type, bounds.min);
  ExprNode node;
  node.op = Op::Var;
  node.type = type;
  node.name = std::move(name);
  node.bounds = bounds == Interval{} && !type.pointer ? range_of(type.dtype) : bounds;
  node.extent = extent;
  return intern(std::move(node));
}

}  // namespace

std::string_view name_of(Op op) { return kOps[static_cast<size_t>(op)].name; }
int cost_of(Op op) { return kOps[static_cast<size_t>(op)].cost; }

Expr::Expr(double value) : Expr(intern(Op::Const, DType::F64, {}, std::bit_cast<int64_t>(value))) {}
Expr Expr::index_literal(int64_t value) { return intern(Op::Const, DType::Index, {}, value); }

std::optional<int64_t> Expr::as_int() const {
  return is_const() && !is_float(dtype()) ? std::optional(attribute()) : std::nullopt;
}

std::optional<double> Expr::as_float() const {
  return is_const() && is_float(dtype()) ? std::optional(std::bit_cast<double>(attribute())) : std::nullopt;
}

bool Expr::is(double value) const {
  if (!is_const()) return false;
  return value == (is_float(dtype()) ? std::bit_cast<double>(attribute()) : static_cast<double>(attribute()));
}

Expr int_const(Type type, int64_t value) { return broadcast(cast(type.dtype, value), type.lanes); }
Expr float_const(Type type, double value) { return broadcast(cast(type.dtype, value), type.lanes); }

Expr lowest(Type type) {
  return type.dtype == DType::Bool ? int_const(type, 0)
                                   : float_const(type, -std::numeric_limits<double>::infinity());
}
Expr highest(Type type) { return float_const(type, std::numeric_limits<double>::infinity()); }

Expr variable(std::string name, Type type, Interval bounds) {
  return make_variable(std::move(name), type, bounds, {});
}

Expr counter(std::string name, const Expr& extent) {
  const int64_t most = extent.bounds().max;
  const Interval bounds{0, most == Interval{}.max ? most : std::max<int64_t>(most, 1) - 1};
  return make_variable(std::move(name), DType::Index, bounds, extent.is_const() ? Expr() : extent);
}

Expr symbol(std::string name, Interval bounds) {
  return variable("$" + std::move(name), DType::Index, bounds);
}

Expr apply(Op op, std::vector<Expr> operands) {
  const Type type = unify(operands);
  return make(op, type, std::move(operands));
}

Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return apply(Op::Rem, {a, b}); }
Expr operator-(const Expr& a) { return apply(Op::Neg, {a}); }
Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
Expr operator^(const Expr& a, const Expr& b) { return apply(Op::Xor, {a, b}); }
Expr operator~(const Expr& a) { return apply(Op::Not, {a}); }
Expr operator<<(const Expr& a, const Expr& b) { return apply(Op::Shl, {a, b}); }
Expr operator>>(const Expr& a, const Expr& b) { return apply(Op::Shr, {a, b}); }
Expr operator<(const Expr& a, const Expr& b) { return compare(Op::Lt, {a, b}); }
Expr operator<=(const Expr& a, const Expr& b) { return compare(Op::Le, {a, b}); }
Expr equal(const Expr& a, const Expr& b) { return compare(Op::Eq, {a, b}); }
Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
Expr fma(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::Fma, {a, b, c}); }

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  std::vector<Expr> operands = {if_true, if_false};
  const Type type = unify(operands, condition.lanes());
  operands.insert(operands.begin(), condition);
  return make(Op::Select, type, std::move(operands));
}

Expr load(const Expr& pointer, const Expr& index, int lanes, const Expr& mask) {
  return make(Op::Load, {pointer.dtype(), lanes}, {pointer, index, mask.is(1) ? bool_const(true) : mask});
}

Expr offset(const Expr& pointer, const Expr& elements) {
  return make(Op::Offset, pointer.type(), {pointer, elements});
}

Expr broadcast(const Expr& scalar, int lanes) {
  return scalar.lanes() == lanes ? scalar : make(Op::Broadcast, {scalar.dtype(), lanes}, {scalar});
}

Expr ramp(int lanes) { return lanes == 1 ? Expr(0) : make(Op::Ramp, {DType::Index, lanes}, {}); }

Expr fold_lanes(Op combine, const Expr& vector) {
  return vector.lanes() == 1 ? vector
                             : make(Op::Fold, vector.dtype(), {vector}, static_cast<int64_t>(combine));
}

Expr shuffle(const Expr& a, const Expr& b, std::span<const int> lanes) {
  std::vector<Expr> operands = {a, b};
  operands.insert(operands.end(), lanes.begin(), lanes.end());
  return make(Op::Shuffle, {a.dtype(), static_cast<int>(lanes.size())}, std::move(operands));
}

}  // namespace ingot::ir
