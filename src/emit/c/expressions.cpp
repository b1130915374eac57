#include "emit/c/expressions.h"

#include <fmt/args.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "ir/rewrite.h"
#include "ir/semantics.h"
#include "support/error.h"

namespace ingot::emit::c {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

constexpr size_t kLongestExpression = 72;

bool is_bounded(const ir::Interval& range) {
  return range.min != ir::Interval{}.min && range.max != ir::Interval{}.max;
}
bool is_negative_constant(const Expr& x) {
  return x.as_int().value_or(0) < 0 && x.attribute() > std::numeric_limits<int32_t>::min();
}

/// What a condition compares with a constant, if it does and that is not an Index.
Expr tested_value(const Expr& condition) {
  if (condition.op() == Op::Not) return tested_value(condition.arg(0));
  if (condition.op() != Op::Eq && condition.op() != Op::Lt && condition.op() != Op::Le) return {};
  const size_t side = condition.arg(0).is_const() ? 1 : 0;
  return condition.arg(1 - side).is_const() && condition.arg(side).dtype() != DType::Index
             ? condition.arg(side)
             : Expr();
}

Code cast_to(std::string_view type, const Code& value) {
  return {fmt::format("({}){}", type, value.at(Binding::Prefix)), Binding::Prefix};
}

Code integer_literal(int64_t value, DType dtype) {
  if (dtype == DType::U64) return {fmt::format("UINT64_C({})", static_cast<uint64_t>(value))};
  if (dtype == DType::U32) return {fmt::format("{}u", value)};
  if (value == std::numeric_limits<int64_t>::min()) return {"INT64_MIN"};
  if (dtype == DType::I64) return {fmt::format("INT64_C({})", value)};
  if (value == std::numeric_limits<int32_t>::min()) return {"INT32_MIN"};
  return {std::to_string(value), value < 0 ? Binding::Prefix : Binding::Atom};
}

}  // namespace

std::vector<Expr> origins_of(const Expr& pointer) {
  if (pointer.op() == Op::Var) return {pointer};
  if (pointer.op() == Op::Offset) return origins_of(pointer.arg(0));
  INGOT_CHECK(pointer.op() == Op::Select);
  std::vector<Expr> origins = origins_of(pointer.arg(1));
  std::ranges::copy(origins_of(pointer.arg(2)), std::back_inserter(origins));
  return origins;
}

void ExpressionWriter::count_uses(const std::vector<Expr>& operands) {
  uses_.clear();
  codes_.clear();
  widths_.clear();
  for (const Expr& operand : operands) ++uses_[operand];
  for (const Expr& expr : subexpressions(operands)) {
    if (is_float(expr.dtype()) && !expr.type().pointer) prelude_.use_floats();
    for (const Expr& argument : expr.args()) ++uses_[argument];
  }
}

std::vector<Code> ExpressionWriter::write(const std::vector<Expr>& operands) {
  count_uses(operands);
  std::vector<Code> codes;
  codes.reserve(operands.size());
  for (const Expr& operand : operands) codes.push_back(uses_[operand] > 1 ? code(operand) : spell(operand));
  return codes;
}

std::string ExpressionWriter::declare(const Expr& variable, bool is_mutable, const Expr& value) {
  const bool wide = value.defined() && is_wide(value);
  // Temporaries are v0, v1, ...; no variable may look like one.
  const bool like_a_temporary = variable.name().starts_with('v') &&
                                variable.name().find_first_not_of("0123456789", 1) == std::string::npos;
  const std::string name = names_.claim(variable.name() + (like_a_temporary ? "_" : ""));
  scope_.push_back({variable, name, wide});
  widths_.clear();
  return declaration(variable, held_as(variable), name, is_mutable);
}

std::vector<std::string> ExpressionWriter::close_scope(size_t start) {
  std::vector<std::string> unread;
  for (const Variable& variable : scope_ | std::views::drop(start)) {
    if (!variable.was_read) unread.push_back(variable.name);
    names_.release(variable.name);
  }
  scope_.resize(start);
  return unread;
}

ExpressionWriter::Variable& ExpressionWriter::find(const Expr& variable) {
  for (Variable& candidate : scope_ | std::views::reverse) {
    if (candidate.expr == variable) return candidate;
  }
  bug("{} is not defined", variable.name());
}

// Sizes and positions fit in 32 bits. An Index that comes from data, or is known to be large, may not.
bool ExpressionWriter::is_wide(const Expr& index) {
  if (index.type() != ir::Type(DType::Index)) return false;
  if (index.op() == Op::Var) return find(index).is_wide;
  if (range_of(DType::I32).contains(index.bounds())) return false;
  if (index.is_const() || index.op() == Op::Cast || is_bounded(index.bounds())) return true;
  if (const auto known = widths_.find(index); known != widths_.end()) return known->second;
  return widths_[index] = std::ranges::any_of(index.args(), [&](const Expr& x) { return is_wide(x); });
}

DType ExpressionWriter::held_as(const Expr& expr) {
  if (expr.dtype() != DType::Index) return is_half(expr.dtype()) ? DType::U16 : expr.dtype();
  return is_wide(expr) ? DType::I64 : DType::I32;
}

std::string ExpressionWriter::pointer_type(const Expr& pointer) {
  const bool writable =
      std::ranges::all_of(origins_of(pointer), [&](auto& x) { return written_.contains(x); });
  return fmt::format("{}{}*", writable ? "" : "const ", prelude_.memory_type(pointer.dtype()));
}

std::string ExpressionWriter::declaration(const Expr& expr, DType dtype, const std::string& name,
                                          bool is_mutable) {
  if (expr.type().pointer) return fmt::format("{} {}", pointer_type(expr), name);
  if (expr.type().is_vector())
    return fmt::format("{}{} {}", is_mutable ? "" : "const ", vector_type(expr.type(), prelude_).value_or(""),
                       name);
  return fmt::format("{}{} {}", is_mutable ? "" : "const ", dtype == DType::Bool ? "int" : value_type(dtype),
                     name);
}

Code ExpressionWriter::code(const Expr& expr) {
  if (const auto known = codes_.find(expr); known != codes_.end()) return known->second;
  Code result = spell(expr);
  if (!expr.args().empty() && (uses_[expr] > 1 || result.text.size() > kLongestExpression)) {
    const std::string name = fmt::format("v{}", temporaries_++);
    definitions_.push_back(
        fmt::format("{} = {};", declaration(expr, held_as(expr), name, false), result.text));
    result = {name};
  }
  return codes_[expr] = result;
}

Code ExpressionWriter::fill(const std::optional<Spelling>& spelling) {
  if (!spelling) bug("C has no spelling for a vector");
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Expr& operand : spelling->operands) {
    if (spelling->pattern.find("{0}") != spelling->pattern.rfind("{0}")) uses_[operand] += 2;
    arguments.push_back(code(operand).at(operand.type().pointer ? Binding::Sum : Binding::Prefix));
  }
  return {fmt::vformat(spelling->pattern, arguments), Binding::Prefix};
}

Code ExpressionWriter::write(const ir::Store& store) {
  count_uses({store.pointer, store.index, store.value, store.mask});
  return fill(spell_vector(store, prelude_));
}

Code ExpressionWriter::spell(const Expr& expr) {
  if (involves_vectors(expr) && expr.op() != Op::Var) return fill(spell_vector(expr, prelude_));
  if (const std::optional<int> bits = saturated_bits(expr))
    return call("saturate", *bits == 8 ? DType::I8 : DType::I16, {expr.arg(0).arg(0)});
  switch (expr.op()) {
    case Op::Const: return constant(expr);
    case Op::Var: find(expr).was_read = true; return {name_of(expr)};
    case Op::Eq: return infix(expr, "==", Binding::Loose);
    case Op::Lt: return infix(expr, "<", Binding::Loose);
    case Op::Le: return infix(expr, "<=", Binding::Loose);
    case Op::Cast:
    case Op::Bitcast: return conversion(expr);
    case Op::Load: {
      const std::string pointer = code(expr.arg(0)).at(Binding::Atom);
      const std::string element = fmt::format("{}[{}]", pointer, code(expr.arg(1)).text);
      if (expr.arg(2).is(1)) return {element};
      return {fmt::format("{} ? {} : 0", code(expr.arg(2)).at(Binding::Logical), element),
              Binding::Conditional};
    }
    case Op::Offset: {
      const Code moved = expr.arg(1).is(0) ? code(expr.arg(0)) : infix(expr, "+", Binding::Sum);
      return expr.type() == expr.arg(0).type() ? moved : cast_to(pointer_type(expr), moved);
    }
    case Op::Select: {
      std::vector<std::string> parts;
      for (const Expr& argument : expr.args()) parts.push_back(code(argument).at(Binding::Logical));
      return {fmt::format("{} ? {} : {}", parts[0], parts[1], parts[2]), Binding::Conditional};
    }
    default: break;
  }
  if (expr.dtype() == DType::Bool) return logic(expr);
  if (is_half(expr.dtype())) bug("C has no half-float arithmetic: {}", to_string(expr));
  const bool narrows =
      !is_wide(expr) && std::ranges::any_of(expr.args(), [&](auto& x) { return is_wide(x); });
  return narrows ? cast_to("int32_t", arithmetic(expr, DType::I64)) : arithmetic(expr, held_as(expr));
}

Code ExpressionWriter::constant(const Expr& expr) {
  if (!is_float(expr.dtype())) return integer_literal(expr.attribute(), held_as(expr));
  if (is_half(expr.dtype())) return constant(bitcast(DType::U16, expr));
  const double value = expr.as_float().value();
  const bool single = expr.dtype() == DType::F32;
  if (std::isfinite(value))
    return {c_float(value, single), std::signbit(value) ? Binding::Prefix : Binding::Atom};
  const uint64_t bits = single ? std::bit_cast<uint32_t>(static_cast<float>(value)) : expr.attribute();
  return {fmt::format("{}({:#x}u)", prelude_.function("from_bits", expr.dtype()), bits)};
}

Code ExpressionWriter::logic(const Expr& expr) {
  const auto bitwise = [&] {
    return Code{infix(expr, ir::name_of(expr.op()), Binding::Loose).text, Binding::Conditional};
  };
  // Two tests of one value may contradict each other, of which clang warns only under && and ||.
  const Expr tested = tested_value(expr.arg(0));
  if ((expr.op() == Op::And || expr.op() == Op::Or) && tested.defined() &&
      tested == tested_value(expr.arg(1))) {
    return bitwise();
  }
  switch (expr.op()) {
    case Op::Not: return {"!" + code(expr.arg(0)).at(Binding::Atom), Binding::Loose};
    case Op::And:
    case Op::Min:
    case Op::Mul: return infix(expr, "&&", Binding::Logical);
    case Op::Or:
    case Op::Max: return infix(expr, "||", Binding::Logical);
    case Op::Xor: return bitwise();
    default: bug("C has no spelling for {}", to_string(expr));
  }
}

Code ExpressionWriter::arithmetic(const Expr& expr, DType dtype) {
  const auto function = [&](std::string_view name) { return call(name, dtype, expr.args()); };
  // C computes narrow types as int, so their results must be cut back.
  const auto cut = [&](const Code& value) {
    return size_of(dtype) < 4 ? cast_to(value_type(dtype), value) : value;
  };
  const bool is_position = expr.dtype() == DType::Index && dtype == DType::I32;
  const bool cannot_overflow = is_float(dtype) || is_position || dtype == DType::U32 || dtype == DType::U64 ||
                               (expr.dtype() != DType::Index && expr.bounds() != range_of(dtype));
  switch (expr.op()) {
    case Op::Add:
      if (const Expr& high = expr.arg(0); high.op() == Op::RoundingHighMul)
        return call("scale", dtype, {high.arg(0), high.arg(1), expr.arg(1)});
      return cannot_overflow ? sum(expr) : function("add");
    case Op::RoundingHighMul:
      return call("scale", dtype, {expr.arg(0), expr.arg(1), ir::int_const(dtype, 0)});
    case Op::Sub: return cannot_overflow ? infix(expr, "-", Binding::Sum) : function("sub");
    case Op::Mul: return cannot_overflow ? infix(expr, "*", Binding::Product) : function("mul");
    case Op::Div:
    case Op::Rem:
      if (expr.dtype() == DType::Index) return index_division(expr, dtype);
      return cut(infix(expr, ir::name_of(expr.op()), Binding::Product));
    case Op::Fma: {
      if (dtype == DType::F32 && prelude_.target().has("fp")) return function("fma");
      const std::string product = infix(expr, "*", Binding::Product).text;
      return {fmt::format("{} + {}", product, code(expr.arg(2)).at(Binding::Product)), Binding::Sum};
    }
    case Op::Min:
    case Op::Max:
      if (!is_float(dtype) || !expr.arg(1).is_const() || !equal(expr.arg(1), expr.arg(1)).is(1))
        return function(ir::name_of(expr.op()));
      return function(expr.op() == Op::Min ? "at_most" : "at_least");
    case Op::Neg:
      return is_float(dtype) ? Code{"-" + code(expr.arg(0)).at(Binding::Atom), Binding::Prefix}
                             : function("neg");
    case Op::Not: return function("not");
    case Op::Shl: return function("shl");
    case Op::Abs: return is_unsigned(dtype) ? code(expr.arg(0)) : function("abs");
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Shr: {
      const std::string left = code(expr.arg(0)).at(Binding::Prefix);
      return {fmt::format("{} {} {}", left, ir::name_of(expr.op()), code(expr.arg(1)).at(Binding::Prefix)),
              Binding::Loose};
    }
    default: return function(ir::name_of(expr.op()));
  }
}

// The normal form of an Index has no subtraction, but people read "a - 2 * b" better than "a + b * -2".
Code ExpressionWriter::sum(const Expr& expr) {
  const Expr& term = expr.arg(1);
  const bool is_negative = is_negative_constant(term) ||
                           (term.op() == Op::Mul && uses_[term] == 1 && is_negative_constant(term.arg(1)));
  if (expr.dtype() != DType::Index || !is_negative) return infix(expr, "+", Binding::Sum);
  const std::string left = code(expr.arg(0)).at(Binding::Sum);
  return {fmt::format("{} - {}", left, code(-term).at(Binding::Product)), Binding::Sum};
}

Code ExpressionWriter::index_division(const Expr& expr, DType dtype) {
  const bool is_quotient = expr.op() == Op::Div;
  const int64_t divisor = expr.arg(1).as_int().value_or(0);
  if (divisor > 0 && std::has_single_bit(static_cast<uint32_t>(divisor)) && !is_wide(expr.arg(1))) {
    const std::string dividend = code(expr.arg(0)).at(Binding::Prefix);
    return {is_quotient ? fmt::format("{} >> {}", dividend, std::countr_zero(static_cast<uint64_t>(divisor)))
                        : fmt::format("{} & {}", dividend, divisor - 1),
            Binding::Loose};
  }
  if (expr.arg(0).bounds().min >= 0 && expr.arg(1).bounds().min > 0) {
    return infix(expr, ir::name_of(expr.op()), Binding::Product);
  }
  return call(is_quotient ? "floor_div" : "floor_mod", dtype, expr.args());
}

Code ExpressionWriter::conversion(const Expr& expr) {
  const Expr& operand = expr.arg(0);
  const DType from = held_as(operand);
  const DType to = held_as(expr);
  if (expr.op() == Op::Bitcast) {
    if (is_float(to)) return call("from_bits", to, {operand});
    return cast_to(value_type(to), is_float(from) ? call("to_bits", from, {operand}) : code(operand));
  }
  if (is_half(operand.dtype()) || is_half(expr.dtype())) bug("C has no half floats: {}", to_string(expr));
  if (to == DType::Bool) return {code(operand).at(Binding::Sum) + " != 0", Binding::Loose};
  return cast_to(value_type(to), code(operand));
}

Code ExpressionWriter::infix(const Expr& expr, std::string_view symbol, Binding binding) {
  const auto tighter = static_cast<Binding>(static_cast<int>(binding) + 1);
  const bool chains =
      binding >= Binding::Sum || (binding == Binding::Logical && expr.arg(0).op() == expr.op());
  const std::string left = code(expr.arg(0)).at(chains ? binding : tighter);
  return {fmt::format("{} {} {}", left, symbol, code(expr.arg(1)).at(tighter)), binding};
}

Code ExpressionWriter::call(std::string_view function, DType dtype, const std::vector<Expr>& arguments) {
  std::vector<std::string> texts;
  texts.reserve(arguments.size());
  for (const Expr& argument : arguments) texts.push_back(code(argument).text);
  return {fmt::format("{}({})", prelude_.function(function, dtype), fmt::join(texts, ", "))};
}

}  // namespace ingot::emit::c
