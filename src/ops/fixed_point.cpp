#include "ops/fixed_point.h"

#include <cmath>

namespace ingot::ops {
namespace {

constexpr int32_t kOne = std::numeric_limits<int32_t>::max();
constexpr int32_t kHalf = 1 << 30;

Expr fixed_constant(double value, int integer_bits) {
  return int32(std::llround(std::ldexp(value, 31 - integer_bits)));
}

/// The product of Qm and Qn is Q(m + n).
Expr times(const Expr& a, const Expr& b) { return doubling_high_mul(a, b); }

Expr saturating_shift(const Expr& x, const Expr& bits) {
  const Expr limit = int32(kOne) >> bits;
  return select(x > limit, int32(kOne), max(x, -limit - 1) << bits);
}

/// 2 / (1 + x) in Q2 for x in Q0, by three steps of Newton's method from the best linear guess.
Expr two_over_one_plus(const Expr& x) {
  const Expr half_divisor = (x >> 1) + kHalf;
  Expr estimate = fixed_constant(48.0 / 17, 2) + times(half_divisor, fixed_constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    const Expr error = fixed_constant(1, 2) - times(half_divisor, estimate);
    estimate = estimate + (times(estimate, error) << 2);
  }
  return estimate;
}

Expr one_over_one_plus(const Expr& x) { return saturating_shift(two_over_one_plus(x), 1); }

/// From Q0 in [-1/4, 0) to Q0, by Taylor's series around -1/8.
Expr exp_near_zero(const Expr& x) {
  const Expr d = x + fixed_constant(0.125, 0);
  const Expr square = times(d, d);
  const Expr high_terms = rounding_shift(times(square, square), 2) + times(square, d);
  const Expr series = d + rounding_shift(times(high_terms, fixed_constant(1.0 / 3, 0)) + square, 1);
  const Expr centre = fixed_constant(std::exp(-0.125), 0);
  return centre + times(centre, series);
}

}  // namespace

Multiplier Multiplier::of(double real) {
  if (!std::isfinite(real) || std::abs(real) >= kOne)
    refuse("its scales give a factor of {}, which is too large", real);
  int exponent = 0;
  int64_t significand = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (significand > kOne) {
    significand /= 2;
    ++exponent;
  }
  return exponent < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(significand), exponent};
}

int Multiplier::short_significand() const {
  return static_cast<int>(std::min<int64_t>((significand + int64_t{1 << 15}) >> 16, 32767));
}

Expr rescale(const Expr& x, const Expr& significand, const Expr& left, const Expr& right) {
  const bool halves_exactly = significand.is(kHalf) && left.is_const() && !left.is(0);
  const Expr shift = halves_exactly ? left - 1 : left;
  const Expr shifted = shift.is(0) ? x : x << shift;
  const Expr product = halves_exactly ? shifted : times(shifted, significand);
  return right.is(0) ? product : rounding_shift(product, right);
}

Expr rescale(const Expr& x, const Multiplier& multiplier, int extra_bits) {
  return rescale(x, int32(multiplier.significand), int32(multiplier.left_shift() + extra_bits),
                 int32(multiplier.right_shift()));
}

Expr bit_length(const Expr& x, int limit) {
  Expr length = int32(0);
  for (int bit = 0; bit < limit; ++bit) length = length + min(x >> bit, 1);
  return length;
}

Expr fixed_reciprocal(const Expr& x, const Expr& bits) {
  return one_over_one_plus(((x << (31 - bits)) - kHalf) << 1);
}

Factor fixed_inverse_sqrt(const Expr& x, int limit) {
  // Five steps of Newton's method in Q3, on x moved by an even number of bits.
  const Expr pairs = ((31 - bit_length(x, limit)) >> 1) - 1;
  const Expr half_input = rounding_shift((x << 2 * max(pairs, 0)) >> (1 + 2 * max(-pairs, 0)), 1);
  Expr estimate = fixed_constant(1, 3);
  for (int step = 0; step < 5; ++step) {
    const Expr cube = saturating_shift(times(times(estimate, estimate), estimate), 6);
    estimate = saturating_shift(times(fixed_constant(1.5, 3), estimate) - times(half_input, cube), 3);
  }
  estimate = times(estimate, fixed_constant(std::sqrt(0.5), 0));
  return {select(x <= 1, int32(kOne), estimate), select(x <= 1, int32(0), pairs - 11)};
}

// x is r * 2^power, with r from sqrt(1/2) to 1 and the power a multiple of 1/2. A rational function gives the
// logarithm of r, around the fourth root of 1/2.
Expr fixed_log(const Expr& x) {
  const double root = std::sqrt(std::sqrt(2.0));
  const Expr sqrt_half = fixed_constant(std::sqrt(0.5), 0);
  const Expr centre = fixed_constant(1 / root, 0);
  const auto headroom = [](const Expr& positive) { return 13 - bit_length(positive >> 18, 13); };
  const Expr whole = headroom(x);
  const Expr half = headroom(times(x, sqrt_half));
  const Expr r = min(saturating_shift(times(x << whole, sqrt_half), 1), saturating_shift(x, half));
  const Expr power = max(4 * (11 - whole) + 1, 4 * (12 - half) - 1) << 23;  // Q6

  const Expr mean = (r >> 1) + (centre >> 1) + ((r | centre) & 1);
  const Expr d = 2 * (r - centre);
  const Expr square = times(d, d);
  const Expr numerator = times(d, r) + times(times(d, square), fixed_constant(11.0 / 240 * root, 0));
  const Expr denominator_less_one =
      times(mean, fixed_constant(2 / root - root, 0) + d + times(fixed_constant(root / 20, 0), square)) +
      times(fixed_constant(root / 4, 0), d);
  return saturating_shift(times(power, fixed_constant(std::log(2.0), 0)) +
                              times(rounding_shift(numerator, 6), one_over_one_plus(denominator_less_one)),
                          1);
}

// A series gives exp of the part below a quarter, and each higher bit of x multiplies it by a constant.
Expr fixed_exp(const Expr& x, int integer_bits) {
  const int32_t quarter = 1 << (29 - integer_bits);
  const Expr small_part = (x & (quarter - 1)) - quarter;
  const Expr large_part = small_part - x;
  Expr result = exp_near_zero(small_part << integer_bits);
  for (int power = -2; power < integer_bits; ++power) {
    const Expr factor = fixed_constant(std::exp(-std::ldexp(1.0, power)), 0);
    result = select(equal(large_part & (quarter << (power + 2)), 0), result, times(result, factor));
  }
  return select(equal(x, 0), int32(kOne), result);
}

Expr fixed_logistic(const Expr& x) {
  const Expr upper = one_over_one_plus(fixed_exp(-abs(x), 4));
  return select(equal(x, 0), int32(kHalf), select(x > 0, upper, kOne - upper));
}

Expr fixed_tanh(const Expr& x) {
  // The bits of x in Q4 are those of 2x in Q5.
  const Expr upper = saturating_shift(two_over_one_plus(fixed_exp(-abs(x), 5)) - fixed_constant(1, 2), 2);
  return select(equal(x, 0), int32(0), select(x > 0, upper, -upper));
}

}  // namespace ingot::ops
