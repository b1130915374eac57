// Fixed-point arithmetic on int32 Exprs, rounded at each step as TFLite's reference kernels round it. Qn is a
// number with n integer bits and 31 - n fractional ones; in Q0, the largest int32 stands for 1.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// The real number significand * 2^(exponent - 31).
struct Multiplier {
  int32_t significand = 0;
  int exponent = 0;

  /// Refuses a number that is too large.
  static Multiplier of(double real);
  int left_shift() const { return std::max(exponent, 0); }
  int right_shift() const { return std::max(-exponent, 0); }
  /// The significand rounded to 15 bits.
  int short_significand() const;
};

inline Expr int32(int64_t value) { return ir::int_const(DType::I32, value); }

/// (x << left) * significand / 2^31 / 2^right. Both divisions round.
Expr rescale(const Expr& x, const Expr& significand, const Expr& left, const Expr& right);
/// x * 2^extra_bits * multiplier
Expr rescale(const Expr& x, const Multiplier& multiplier, int extra_bits = 0);

/// The number of bits that x needs, where 0 <= x < 2^limit.
Expr bit_length(const Expr& x, int limit);
/// 2^(bits - 1) / x in Q0, where x is positive and `bits` is its length.
Expr fixed_reciprocal(const Expr& x, const Expr& bits);
/// As in a Multiplier.
struct Factor {
  Expr significand;
  Expr exponent;
};
/// 1 / sqrt(x), where 0 <= x < 2^limit. For 0 it is 1.
Factor fixed_inverse_sqrt(const Expr& x, int limit);
/// From Q12, at least 1, to Q5.
Expr fixed_log(const Expr& x);
/// From Q4 or Q5, at most 0, to Q0.
Expr fixed_exp(const Expr& x, int integer_bits);
/// From Q4 to Q0.
Expr fixed_logistic(const Expr& x);
Expr fixed_tanh(const Expr& x);

}  // namespace ingot::ops
