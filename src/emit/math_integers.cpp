// The builders fold each comparison, Min and Max that bounds decide, so guards that cannot act cost nothing.
#include <algorithm>
#include <limits>

#include "emit/math.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using ir::Interval;
using ir::Op;

constexpr int64_t kInt32Min = std::numeric_limits<int32_t>::min();
constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();

}  // namespace

Expr expand_saturating_cast(DType to, const Expr& x) {
  const Interval target = range_of(to);
  Expr bounded = x;
  if (is_signed(x.dtype())) {
    bounded = max(bounded, std::max(is_unsigned(to) ? 0 : target.min, range_of(x.dtype()).min));
  }
  if (x.dtype() == DType::U64 || target.max < range_of(x.dtype()).max) bounded = min(bounded, target.max);
  return cast(to, bounded);
}

Expr expand_doubling_high_mul(const Expr& a, const Expr& b) {
  Expr high = cast(DType::I32, (cast(DType::I64, a) * cast(DType::I64, b) + (1 << 30)) >> 31);
  if (a.bounds().min > kInt32Min || b.bounds().min > kInt32Min) return high;
  // Only the square of the lowest number wraps, and nothing else gives the lowest number.
  return select(equal(high, kInt32Min), kInt32Max, high);
}

Expr expand_rounding_high_mul(const Expr& a, const Expr& b) {
  return cast(DType::I32, (cast(DType::I64, a) * cast(DType::I64, b) + (int64_t{1} << 31)) >> 32);
}

Expr expand_rounding_shift(const Expr& x, const Expr& bits) {
  const Expr count = clamp(bits, 0, 31);
  const Expr unsigned_count = cast(DType::U32, count);
  const Expr half = (int_const(unsigned_count.type(), 1) << unsigned_count) >> 1;
  const Interval counts = bits.bounds();
  if (Interval{1, 31}.contains(counts) && x.bounds().max + (int64_t{1} << (counts.max - 1)) <= kInt32Max) {
    return (x + cast(DType::I32, half) + (x >> 31)) >> count;
  }
  // Rounds the magnitude, which has room for the half when it is unsigned. A shift by 32 leaves 1 of 2^31 and
  // nothing of the rest, as does one by 31 that does not round.
  const Expr negative = x < 0;
  const Expr size = cast(DType::U32, select(negative, 0 - x, x));
  const Expr rounded = cast(DType::I32, (size + select(bits > 31, 0, half)) >> unsigned_count);
  return select(bits > 32, 0, select(negative, 0 - rounded, rounded));
}

Expr safe_division(Op op, const Expr& a, const Expr& b) {
  if (b.op() == Op::Broadcast) {  // one test serves all lanes, and gcc 12 crashes on Helium's for each
    const Expr& divisor = b.arg(0);
    const Expr negates = is_signed(a.dtype()) ? equal(divisor, -1) : ir::bool_const(false);
    const Expr result = apply(op, {a, broadcast(select(equal(divisor, 0) | negates, 1, divisor), a.lanes())});
    return op == Op::Div ? select(equal(divisor, 0), 0, select(negates, 0 - a, result)) : result;
  }
  const Expr by_zero = equal(b, 0);
  const Expr unsafe = is_signed(a.dtype()) ? by_zero | (equal(b, -1) & equal(a, lowest(a.type()))) : by_zero;
  // Dividing by 1 instead gives the wrapped quotient, and both remainders.
  const Expr result = apply(op, {a, select(unsafe, 1, b)});
  return op == Op::Div ? select(by_zero, 0, result) : result;
}

Expr safe_shift(Op op, const Expr& x, const Expr& count) {
  const int last = 8 * size_of(x.dtype()) - 1;
  if (Interval{0, last}.contains(count.bounds())) return apply(op, {x, count});
  const Expr wrapped = count & 63;
  if (last == 63) return apply(op, {x, wrapped});
  const Expr shifted = apply(op, {x, min(wrapped, last)});
  return op == Op::Shr && is_signed(x.dtype()) ? shifted : select(wrapped > last, 0, shifted);
}

}  // namespace ingot::emit
