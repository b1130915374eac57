// The legaliser's expansions. All are free of branches and work on scalars and vectors alike.
#pragma once

#include <span>

#include "ir/expr.h"

namespace ingot::emit {

/// Elementary functions of float32 and float64. Results of exp, sigmoid and float64 pow that are denormal, or
/// within four times the least normal number, may be zero.
class Functions {
 public:
  /// `fused` says whether Fma will round once.
  explicit Functions(bool fused) : fused_(fused) {}

  ir::Expr exp(const ir::Expr& x) const;
  ir::Expr log(const ir::Expr& x) const;
  ir::Expr sigmoid(const ir::Expr& x) const;
  ir::Expr tanh(const ir::Expr& x) const;
  ir::Expr erf(const ir::Expr& x) const;
  /// As in GELU. Adding 1 to erf would leave only its rounding error on the negative side.
  ir::Expr erf_plus_one(const ir::Expr& x) const;
  ir::Expr sin(const ir::Expr& x) const { return sine(x, false); }
  ir::Expr cos(const ir::Expr& x) const { return sine(x, true); }
  ir::Expr pow(const ir::Expr& x, const ir::Expr& y) const;

 private:
  ir::Expr sine(const ir::Expr& x, bool quarter_turn_on) const;
  ir::Expr s_curve(const ir::Expr& x, double limit, std::span<const double> numerator,
                   std::span<const double> denominator) const;

  bool fused_;
};

// For float32 and float64. All are exact but the square root, which is within 1 ulp.
ir::Expr expand_round(const ir::Expr& x);
ir::Expr expand_floor(const ir::Expr& x);
ir::Expr expand_sqrt(const ir::Expr& x);

// Casts. Where an operand is not said to be a 16-bit float, it must not be one.
ir::Expr half_to_float32(const ir::Expr& half);
ir::Expr to_half(ir::DType to, const ir::Expr& x);
ir::Expr float_to_integer(ir::DType to, const ir::Expr& x);

// Exact, for integers.
ir::Expr expand_saturating_cast(ir::DType to, const ir::Expr& x);
ir::Expr expand_doubling_high_mul(const ir::Expr& a, const ir::Expr& b);
ir::Expr expand_rounding_high_mul(const ir::Expr& a, const ir::Expr& b);
ir::Expr expand_rounding_shift(const ir::Expr& x, const ir::Expr& bits);
/// For x86's vectors of int32: a RoundingHighMul, and a Mul, which stays unless its operands fit in 16 bits.
ir::Expr high_mul_by_pairs(const ir::Expr& a, const ir::Expr& b);
ir::Expr multiply_as_halves(const ir::Expr& product);
/// `op` is Div or Rem.
ir::Expr safe_division(ir::Op op, const ir::Expr& a, const ir::Expr& b);
/// `op` is Shl or Shr.
ir::Expr safe_shift(ir::Op op, const ir::Expr& x, const ir::Expr& count);

}  // namespace ingot::emit
