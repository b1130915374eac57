#include "ops/scalar.h"

#include <cmath>
#include <numbers>

namespace ingot::ops {
namespace {

constexpr int kMaxUnrolledPower = 8;

Expr like(const Expr& x, int64_t value) { return ir::int_const(x.type(), value); }
Expr with_sign_of(const Expr& x, const Expr& magnitude) { return select(x < 0, -magnitude, magnitude); }
int bits_of(const Expr& x) { return 8 * ir::size_of(x.dtype()); }
Expr is_valid_shift(const Expr& count) { return (count >= 0) & (count < bits_of(count)); }

Expr repeated_product(const Expr& base, int count) {
  if (count <= 1) return count == 0 ? like(base, 1) : base;
  const Expr half = repeated_product(base, count / 2);
  return count % 2 == 0 ? half * half : half * half * base;
}

/// By squaring. Past the sixth bit of the exponent, any base but 0, 1 and -1 has overflowed.
Expr integer_power(const Expr& base, const Expr& exponent) {
  const Expr count = ir::cast(DType::I64, exponent);
  const Expr bits = min(abs(count), (count & 1) + 62);
  Expr result = like(base, 1);
  Expr square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square) {
    result = select(equal(bits & bit, 0), result, result * square);
  }
  return select((count < 0) & not_equal(abs(base), 1), like(base, 0), result);
}

}  // namespace

Expr is_nan(const Expr& x) { return not_equal(x, x); }

Expr sign(const Expr& x) { return select(x > 0, like(x, 1), select(x < 0, like(x, -1), x)); }

Expr power(const Expr& base, const Expr& exponent) {
  const bool real = is_float(base.dtype());
  if (const auto known = ir::cast(DType::F64, exponent).as_float()) {
    const double size = std::abs(*known);
    Expr result;
    if (size <= kMaxUnrolledPower && size == std::floor(size))
      result = repeated_product(base, static_cast<int>(size));
    if (real && size == 0.5) result = sqrt(base);
    if (real && size == 0.75) result = sqrt(base) * sqrt(sqrt(base));
    if (result.defined() && *known >= 0) return result;
    if (result.defined() && real) return 1.0 / result;
  }
  if (real) return pow(base, ir::cast(base.dtype(), exponent));
  if (is_integer(exponent.dtype())) return integer_power(base, exponent);
  // An approximate power may fall just short of a whole number, which truncation would then miss.
  const Expr real_power =
      ir::cast(base.dtype(), pow(ir::cast(DType::F64, base), ir::cast(DType::F64, exponent)));
  return select(equal(exponent, floor(exponent)), integer_power(base, exponent), real_power);
}

Expr truncated_remainder(const Expr& a, const Expr& b) {
  if (!is_float(a.dtype())) return a % b;
  // In float64, the product is exact for float32 operands whose quotient is below 2^29.
  const Expr dividend = ir::cast(DType::F64, abs(a));
  const Expr divisor = ir::cast(DType::F64, abs(b));
  const Expr rest = fma(-floor(dividend / divisor), divisor, dividend);
  const Expr magnitude = ir::cast(a.dtype(), select(rest < 0, rest + divisor, rest));
  return select(abs(a) < abs(b), a, with_sign_of(a, magnitude));
}

Expr floored_remainder(const Expr& a, const Expr& b) {
  const Expr rest = truncated_remainder(a, b);
  return select(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
}

Expr leaky_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }

Expr shift_left(const Expr& x, const Expr& count) {
  return select(is_valid_shift(count), x << (count & (bits_of(x) - 1)), like(x, 0));
}

Expr shift_right(const Expr& x, const Expr& count) {
  const Expr sign_fill = is_signed(x.dtype()) ? x >> (bits_of(x) - 1) : like(x, 0);
  return select(is_valid_shift(count), x >> (count & (bits_of(x) - 1)), sign_fill);
}

Expr shift_right_to_even(const Expr& x, const Expr& count) {
  return (x + ((x >> count) & 1) + ((like(x, 1) << (count - 1)) - 1)) >> count;
}

Expr log1p(const Expr& x) {
  // The quotient undoes the rounding of the sum.
  const Expr sum = x + 1;
  return select(equal(sum, 1) | equal(x, ir::highest(x.type())), x, log(sum) * (x / (sum - 1)));
}

Expr expm1(const Expr& x) { return select(abs(x) < 1, tanh(x * 0.5) * (exp(x) + 1), exp(x) - 1); }

Expr log_add_exp(const Expr& a, const Expr& b) {
  const Expr larger = max(a, b);
  return select(abs(larger) < ir::highest(larger.type()), larger + log1p(exp(-abs(a - b))), larger);
}

Expr tan(const Expr& x) { return sin(x) / cos(x); }

Expr asin(const Expr& x) { return atan(x / sqrt((1 - x) * (1 + x))); }

Expr acos(const Expr& x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }

Expr atan(const Expr& x) {
  // Inverting, then halving the angle twice, leaves a tangent below 0.2, where the Taylor series is quick.
  const Expr is_steep = abs(x) > 1;
  Expr tangent = select(is_steep, 1 / abs(x), abs(x));
  for (int halving = 0; halving < 2; ++halving) tangent = tangent / (1 + sqrt(1 + tangent * tangent));
  Expr series = like(x, 0);
  for (int term = x.dtype() == DType::F64 ? 11 : 5; term >= 0; --term) {
    series = 1.0 / (2 * term + 1) - series * (tangent * tangent);
  }
  const Expr angle = 4 * tangent * series;
  return with_sign_of(x, select(is_steep, std::numbers::pi / 2 - angle, angle));
}

Expr sinh(const Expr& x) { return tanh(x) * cosh(x); }

Expr cosh(const Expr& x) {
  const Expr root = exp(abs(x) * 0.5);  // exp(x) itself overflows a little before cosh does
  return root * 0.5 * root + 0.5 / (root * root);
}

Expr asinh(const Expr& x) {
  const Expr size = abs(x);
  const Expr moderate = log1p(size + size * size / (1 + sqrt(1 + size * size)));
  return with_sign_of(x, select(size > 1e9, log(size) + std::numbers::ln2, moderate));
}

Expr acosh(const Expr& x) { return 2 * log(sqrt((x + 1) * 0.5) + sqrt((x - 1) * 0.5)); }

Expr atanh(const Expr& x) { return with_sign_of(x, 0.5 * log1p(2 * abs(x) / (1 - abs(x)))); }

Expr elu(const Expr& x, double alpha) { return select(x < 0, (exp(x) - 1) * alpha, x); }

Expr gelu(const Expr& x) { return x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1); }

Expr gelu_tanh(const Expr& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const double gain = 2 * std::sqrt(2 / std::numbers::pi);
  return x * sigmoid(x * (x * x * (0.044715 * gain) + gain));
}

Expr hard_sigmoid(const Expr& x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Expr softplus(const Expr& x) { return max(x, 0) + log1p(exp(-abs(x))); }

Expr mish(const Expr& x) {
  // tanh(log(1 + e)) is n / (n + 2), which has reached 1 long before e overflows.
  const Expr e = exp(min(x, 20));
  const Expr n = e * (e + 2);
  return x * (n / (n + 2));
}

}  // namespace ingot::ops
