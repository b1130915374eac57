// `make`: type checks, constant folding and local rules. No rule changes a float result.
#include <algorithm>
#include <cmath>

#include "ir/intern.h"
#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

using Args = std::vector<Expr>;

bool is_well_typed(Op op, Type type, const Args& args) {
  if (!std::ranges::all_of(args, &Expr::defined)) return false;
  const auto all_are = [&](size_t count, Type wanted) {
    return args.size() == count &&
           std::ranges::all_of(args, [&](const Expr& x) { return x.type() == wanted; });
  };
  const DType dtype = type.dtype;
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: return all_are(2, type) && dtype != DType::Bool;
    case Op::Min:
    case Op::Max: return all_are(2, type);
    case Op::Neg:
    case Op::Abs: return all_are(1, type) && dtype != DType::Bool;
    case Op::Rem:
    case Op::Shl:
    case Op::Shr: return all_are(2, type) && is_integer(dtype);
    case Op::Within: return all_are(3, type) && is_integer(dtype) && args[1].is_const() && args[2].is_const();
    case Op::DoublingHighMul:
    case Op::RoundingHighMul:
    case Op::RoundingShift: return all_are(2, type) && dtype == DType::I32;
    case Op::And:
    case Op::Or:
    case Op::Xor: return all_are(2, type) && !is_float(dtype);
    case Op::Not: return all_are(1, type) && !is_float(dtype);
    case Op::Pow: return all_are(2, type) && is_float(dtype);
    case Op::Fma: return all_are(3, type) && is_float(dtype);
    case Op::Eq:
    case Op::Lt:
    case Op::Le: return all_are(2, args.at(0).type()) && type == args[0].type().with(DType::Bool);
    case Op::Select:
      return args.at(2).type() == type && args[1].type() == type && args[0].dtype() == DType::Bool &&
             (args[0].lanes() == 1 || args[0].lanes() == type.lanes);
    case Op::Cast: return args.at(0).lanes() == type.lanes;
    case Op::SaturatingCast: return is_integer(args.at(0).dtype()) && is_integer(dtype);
    case Op::Bitcast: return size_of(args.at(0).dtype()) * args[0].lanes() == size_of(dtype) * type.lanes;
    case Op::Read: return all_are(args.size(), DType::Index);
    case Op::Load:
      return args.at(0).type() == Type::pointer_to(dtype) && args.at(1).dtype() == DType::Index &&
             args.at(2).dtype() == DType::Bool;
    case Op::Offset:
      return type.pointer && args.at(0).type().pointer && args.at(1).type() == Type(DType::Index);
    default: return !is_lanewise(op) || (all_are(1, type) && is_float(dtype));
  }
}

Expr fold(Op op, Type type, const Args& args) {
  std::array<Cell, 3> cells{};
  std::ranges::transform(args, cells.begin(), &Expr::attribute);
  Cell result = 0;
  compute_cells(op, args[0].dtype(), type.dtype, {cells.data(), &cells[1], &cells[2]}, {&result, 1});
  return intern(Op::Const, type, {}, result);
}

bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max || op == Op::Eq || op == Op::And ||
         op == Op::Or || op == Op::Xor;
}

/// Whether casting an integer or Bool to an integer type keeps its value.
bool fits(const Expr& x, DType to) {
  return !is_float(x.dtype()) && x.dtype() != DType::U64 && is_integer(to) &&
         range_of(to).contains(x.bounds()) && (to != DType::U64 || x.bounds().min >= 0);
}

std::optional<Expr> simplify_cast(Op op, DType to, const Expr& x) {
  if (x.dtype() == to) return x;
  if (op == Op::SaturatingCast) return fits(x, to) ? std::optional(cast(to, x)) : std::nullopt;
  if (x.op() != Op::Cast) return {};
  const Expr& inner = x.arg(0);
  const bool widened =
      is_float(inner.dtype()) && is_float(x.dtype()) && size_of(inner.dtype()) < size_of(x.dtype());
  if (widened || fits(inner, x.dtype())) return cast(to, inner);
  return {};
}

std::optional<Expr> simplify_order(Op op, Type type, const Expr& a, const Expr& b) {
  if (op == Op::Min && (a == b || b == highest(type))) return a;
  if (op == Op::Max && (a == b || b == lowest(type))) return a;
  if (!is_float(a.dtype()) && a == b) return int_const(type, op == Op::Lt ? 0 : 1);
  if (a.dtype() == DType::U64 && op == Op::Lt && b.is(0)) return int_const(type, 0);
  if (a.dtype() == DType::U64 && op == Op::Le && a.is(0)) return int_const(type, 1);
  if (is_float(a.dtype()) || a.dtype() == DType::U64) return {};
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  if (op == Op::Min || op == Op::Max) {
    if (x.max <= y.min) return op == Op::Min ? a : b;
    if (y.max <= x.min) return op == Op::Min ? b : a;
  } else if (op == Op::Eq) {
    if (x.max < y.min || y.max < x.min) return int_const(type, 0);
  } else {
    if (op == Op::Lt ? x.max < y.min : x.max <= y.min) return int_const(type, 1);
    if (op == Op::Lt ? x.min >= y.max : x.min > y.max) return int_const(type, 0);
  }
  return {};
}

std::optional<Expr> simplify_select(const Expr& condition, const Expr& a, const Expr& b) {
  if (condition.is_const()) return condition.is(0) ? b : a;
  if (a == b && !a.reads_memory()) return a;
  // Two layers of the same padding are one.
  if (a.op() == Op::Select && a.arg(2) == b && !condition.reads_memory() && !a.arg(0).reads_memory()) {
    return select(condition & a.arg(0), a.arg(1), b);
  }
  return {};
}

bool is_power_of_two(const Expr& x) {
  int exponent = 0;
  return std::abs(std::frexp(x.as_float().value_or(0), &exponent)) == 0.5 && std::abs(exponent) < 14;
}

std::optional<Expr> apply_rules(Op op, Type type, const Args& args) {
  const bool integer = !is_float(type.dtype);
  switch (op) {
    case Op::Add:
    case Op::Xor:
    case Op::Sub:
    case Op::Shl:
    case Op::Shr:
    case Op::RoundingShift: return integer && args[1].is(0) ? std::optional(args[0]) : std::nullopt;
    case Op::Mul:
      if (args[1].is(1)) return args[0];
      return integer && args[1].is(0) ? std::optional(args[1]) : std::nullopt;
    case Op::Div:
      if (args[1].is(1)) return args[0];
      return is_power_of_two(args[1]) ? std::optional(args[0] * (1.0 / args[1])) : std::nullopt;
    case Op::And:
    case Op::Or: {
      const Expr neutral = int_const(type, op == Op::And ? -1 : 0);
      if (args[1] == neutral || args[0] == args[1]) return args[0];
      return args[1] == ~neutral ? std::optional(args[1]) : std::nullopt;
    }
    case Op::Not:
      if (args[0].op() == Op::Not) return args[0].arg(0);
      if (args[0].op() == Op::Lt && !is_float(args[0].arg(0).dtype()))
        return args[0].arg(1) <= args[0].arg(0);
      if (args[0].op() == Op::Le && !is_float(args[0].arg(0).dtype())) return args[0].arg(1) < args[0].arg(0);
      return {};
    case Op::Min:
    case Op::Max:
    case Op::Eq:
    case Op::Lt:
    case Op::Le: return simplify_order(op, type, args[0], args[1]);
    case Op::Select: return simplify_select(args[0], args[1], args[2]);
    case Op::Cast:
    case Op::SaturatingCast: return simplify_cast(op, type.dtype, args[0]);
    case Op::Bitcast:
      if (args[0].type() == type) return args[0];
      return args[0].op() == Op::Bitcast ? std::optional(make(op, type, args[0].args())) : std::nullopt;
    case Op::Load: return args[2].is(0) ? std::optional(int_const(type, 0)) : std::nullopt;
    case Op::Offset: return args[0].type() == type && args[1].is(0) ? std::optional(args[0]) : std::nullopt;
    case Op::Broadcast:
      return args[0].is_const() ? std::optional(intern(Op::Const, type, {}, args[0].attribute()))
                                : std::nullopt;
    default: return {};
  }
}

}  // namespace

Expr make(Op op, Type type, std::vector<Expr> args, int64_t attribute) {
  if (!is_well_typed(op, type, args)) {
    std::string types;
    for (const Expr& arg : args) types += " " + (arg.defined() ? to_string(arg.type()) : "undefined");
    bug("cannot make {} of type {} from:{}", name_of(op), to_string(type), types);
  }
  if (is_lanewise(op) && std::ranges::all_of(args, &Expr::is_const) && args.back().lanes() == type.lanes) {
    return fold(op, type, args);
  }
  if (is_commutative(op) && args[0].is_const()) std::swap(args[0], args[1]);
  if (!args.empty() && args[0].type() == Type(DType::Index)) {
    if (auto simpler = simplify_index(op, args)) return *simpler;
  }
  if (auto simpler = apply_rules(op, type, args)) return *simpler;
  return intern(op, type, std::move(args), attribute);
}

}  // namespace ingot::ir
