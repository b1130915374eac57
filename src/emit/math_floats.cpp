// Rounding, square roots and conversions, from basic arithmetic and bit operations.
#include <algorithm>

#include "emit/math.h"
#include "emit/math_bits.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;

constexpr int32_t kSingleInfinity = 0x7F800000;
constexpr int32_t kHalfInfinity = 0x7C00;
constexpr int kHalfDroppedBits = 23 - 10;
constexpr int32_t kHalfRebias = (127 - 15) << 23;

/// Drops the low bits of a number that is not negative, rounding half to even.
Expr drop_bits(const Expr& x, int count) {
  return (x + ((x >> count) & 1) + ((1 << (count - 1)) - 1)) >> count;
}

/// Rounds float64 to float32 toward zero, and sets the last bit if that lost anything. Rounding the result to
/// a shorter format gives what rounding `x` itself would.
Expr round_to_odd(const Expr& x) {
  const Expr nearest = cast(DType::F32, x);
  const Expr back = cast(DType::F64, nearest);
  const Expr truncated = bits_of(nearest) - cast(DType::I32, abs(back) > abs(x));
  return bitcast(DType::F32, truncated | cast(DType::I32, not_equal(back, x)));
}

Expr float16_magnitude(const Expr& size) {
  // The last bit of one half is worth as much as that of a denormal float16.
  const Expr denormal = bits_of(size + 0.5) - bits_of(like(size, 0.5));
  const Expr normal = min(drop_bits(bits_of(size) - kHalfRebias, kHalfDroppedBits), kHalfInfinity);
  return select(size < 0x1p-14, denormal, normal);
}

}  // namespace

Expr expand_round(const Expr& x) {
  const double whole = FloatFormat::of(x).whole();
  return select(abs(x) < whole, with_sign_of(x, abs(x) + whole - whole), x);
}

Expr expand_floor(const Expr& x) {
  const Expr nearest = expand_round(x);
  return select(x < nearest, nearest - 1, nearest);
}

Expr expand_sqrt(const Expr& x) {
  const FloatFormat format = FloatFormat::of(x);
  const Expr denormal = x < format.least_normal();
  const Expr normal = select(denormal, x * 0x1p64, x);
  // Halving the exponent is right within 6%, and each of Heron's steps doubles the digits.
  Expr root = bitcast(x.dtype(), (bits_of(normal) >> 1) + (bits_of(like(x, 1)) >> 1));
  const int steps = x.dtype() == DType::F32 ? 3 : 4;
  for (int step = 0; step < steps; ++step) root = (root + normal / root) * 0.5;
  return select(is_positive_and_finite(x), select(denormal, root * 0x1p-32, root), select(x < 0, kNan, x));
}

Expr half_to_float32(const Expr& half) {
  const Expr bits = cast(DType::I32, bitcast(DType::U16, half));
  if (half.dtype() == DType::BF16) return bitcast(DType::F32, bits << 16);
  const Expr size = bits & 0x7FFF;
  const Expr shifted = size << kHalfDroppedBits;
  const Expr normal = select(size < kHalfInfinity, shifted + kHalfRebias, shifted | kSingleInfinity);
  const Expr magnitude = select(size < 0x400, bits_of(cast(DType::F32, size) * 0x1p-24), normal);
  return bitcast(DType::F32, magnitude | ((bits & 0x8000) << 16));
}

Expr to_half(DType to, const Expr& x) {
  const bool fits_single = x.dtype() == DType::F32 || size_of(x.dtype()) < 4;
  const Expr single = fits_single ? cast(DType::F32, x) : round_to_odd(cast(DType::F64, x));
  const Expr size = abs(single);
  const Expr is_number = equal(single, single);
  const Expr magnitude = to == DType::F16 ? select(is_number, float16_magnitude(size), 0x7E00)
                                          : select(is_number, drop_bits(bits_of(size), 16), 0x7FC0);
  return bitcast(to, cast(DType::U16, magnitude | ((bits_of(single) >> 16) & 0x8000)));
}

Expr float_to_integer(DType to, const Expr& x) {
  const int value_bits = 8 * size_of(to) - (is_signed(to) ? 1 : 0);
  const double end = std::ldexp(1.0, value_bits);
  // The floats below `end` may be too far apart to include the greatest integer.
  const int gap_bits = std::max(value_bits - FloatFormat::of(x).fraction_bits - 1, 0);
  const double last = end - std::ldexp(1.0, gap_bits);
  const Expr low_enough = is_signed(to) ? max(select(equal(x, x), x, 0), -end) : select(x > 0, x, 0);
  const Expr converted = cast(to, min(low_enough, last));
  return gap_bits == 0 ? converted : select(x > last, highest(converted.type()), converted);
}

}  // namespace ingot::emit
