// Interval arithmetic. The limits of int64_t act as infinities.
#include <algorithm>

#include "ir/intern.h"
#include "ir/semantics.h"

namespace ingot::ir {
namespace {

constexpr int64_t kBelow = std::numeric_limits<int64_t>::min();
constexpr int64_t kAbove = std::numeric_limits<int64_t>::max();

bool is_infinite(int64_t value) { return value == kBelow || value == kAbove; }
bool is_finite(const Interval& range) { return !is_infinite(range.min) && !is_infinite(range.max); }

int64_t sum(int64_t a, int64_t b, int64_t infinity) {
  int64_t result = 0;
  return is_infinite(a) || is_infinite(b) || __builtin_add_overflow(a, b, &result) ? infinity : result;
}

int64_t product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a == 0 || b == 0) return 0;
  if (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &result)) {
    return (a < 0) != (b < 0) ? kBelow : kAbove;
  }
  return result;
}

Interval add(const Interval& a, const Interval& b) {
  return {sum(a.min, b.min, kBelow), sum(a.max, b.max, kAbove)};
}

Interval multiply(const Interval& a, const Interval& b) {
  const auto [low, high] = std::minmax(
      {product(a.min, b.min), product(a.min, b.max), product(a.max, b.min), product(a.max, b.max)});
  return {low, high};
}

Interval divide(const Interval& a, const Interval& b) {
  if (b.min < 0) return {};
  const auto quotient = [](int64_t x, int64_t y) {
    return is_infinite(x) ? x : floor_divide(x, std::max<int64_t>(y, 1));
  };
  Interval result{quotient(a.min, a.min < 0 ? b.min : b.max), quotient(a.max, a.max < 0 ? b.max : b.min)};
  if (b.min == 0) result = {std::min<int64_t>(result.min, 0), std::max<int64_t>(result.max, 0)};
  return result;
}

bool can_shift(const Interval& counts) { return Interval{0, 62}.contains(counts); }
Interval powers_of_two(const Interval& counts) {
  return {int64_t{1} << counts.min, int64_t{1} << counts.max};
}

Interval unwrapped_bounds(const ExprNode& node) {
  const auto of = [&](size_t position) { return node.args[position].bounds(); };
  const bool rounds_down = node.type.dtype == DType::Index;
  switch (node.op) {
    case Op::Add: return add(of(0), of(1));
    case Op::Sub: return add(of(0), multiply(of(1), {-1, -1}));
    case Op::Mul: return multiply(of(0), of(1));
    case Op::Div: return rounds_down ? divide(of(0), of(1)) : Interval{};
    case Op::Rem:
      if (!rounds_down || of(1).min < 0) return {};
      return {0, is_infinite(of(1).max) ? kAbove : std::max<int64_t>(of(1).max - 1, 0)};
    case Op::Min: return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
    case Op::Max: return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
    case Op::Select: return {std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)};
    case Op::Cast:
    case Op::Broadcast: return of(0);
    case Op::SaturatingCast: {
      const Interval range = range_of(node.type.dtype);
      return {std::clamp(of(0).min, range.min, range.max), std::clamp(of(0).max, range.min, range.max)};
    }
    case Op::Shl: return can_shift(of(1)) ? multiply(of(0), powers_of_two(of(1))) : Interval{};
    case Op::Shr: return can_shift(of(1)) ? divide(of(0), powers_of_two(of(1))) : Interval{};
    case Op::RoundingHighMul:
      return divide(add(multiply(of(0), of(1)), powers_of_two({31, 31})), powers_of_two({32, 32}));
    case Op::Within: return {std::max(of(0).min, of(1).min), std::min(of(0).max, of(2).max)};
    case Op::Ramp: return {0, node.type.lanes - 1};
    default: return {};
  }
}

}  // namespace

Interval infer_bounds(const ExprNode& node) {
  const DType dtype = node.type.dtype;
  if (is_float(dtype) || dtype == DType::U64 || node.type.pointer) return {};
  if (node.op == Op::Const) return {node.attribute, node.attribute};
  const Interval exact = unwrapped_bounds(node);
  if (dtype == DType::Index) return exact;
  const bool may_wrap = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul || node.op == Op::Shl;
  return range_of(dtype).contains(exact) && (!may_wrap || is_finite(exact)) ? exact : range_of(dtype);
}

}  // namespace ingot::ir
