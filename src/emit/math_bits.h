// The binary layout of float32 and float64, as Exprs.
#pragma once

#include <cmath>
#include <limits>

#include "ir/expr.h"

namespace ingot::emit {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct FloatFormat {
  ir::DType integer;  ///< the signed type of the same width
  int width;
  int fraction_bits;
  int bias;

  static FloatFormat of(const ir::Expr& x) {
    return x.dtype() == ir::DType::F32 ? FloatFormat{ir::DType::I32, 32, 23, 127}
                                       : FloatFormat{ir::DType::I64, 64, 52, 1023};
  }

  double least_normal() const { return std::ldexp(1.0, 1 - bias); }
  /// From here up, every float is a whole number.
  double whole() const { return std::ldexp(1.0, fraction_bits); }
  /// Adding this rounds a small number of either sign to an integer, and leaves it in the sum's low bits.
  double rounder() const { return 1.5 * whole(); }
};

inline ir::Expr like(const ir::Expr& x, double value) { return float_const(x.type(), value); }
inline ir::Expr bits_of(const ir::Expr& x) { return bitcast(FloatFormat::of(x).integer, x); }

/// `magnitude`, whose sign bit is clear, with the sign of `x`.
inline ir::Expr with_sign_of(const ir::Expr& x, const ir::Expr& magnitude) {
  return bitcast(x.dtype(), bits_of(magnitude) | (bits_of(x) & bits_of(like(x, -0.0))));
}

inline ir::Expr is_positive_and_finite(const ir::Expr& x) { return (x > 0) & (x < kInfinity); }

}  // namespace ingot::emit
