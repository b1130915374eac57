// Functions of single elements that are not opcodes. They take floats, unless they say otherwise.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

Expr is_nan(const Expr& x);
/// These five take integers too.
Expr sign(const Expr& x);
Expr power(const Expr& base, const Expr& exponent);
Expr truncated_remainder(const Expr& a, const Expr& b);  ///< has the sign of `a`
Expr floored_remainder(const Expr& a, const Expr& b);    ///< has the sign of `b`
Expr leaky_relu(const Expr& x, const Expr& slope);
/// Of integers, by any count: a negative or large one shifts every bit out.
Expr shift_left(const Expr& x, const Expr& count);
Expr shift_right(const Expr& x, const Expr& count);
/// Divides a signed integer by 2^count, where the count is 1 or more, and rounds half to even.
Expr shift_right_to_even(const Expr& x, const Expr& count);

Expr log1p(const Expr& x);
Expr expm1(const Expr& x);
/// log(exp(a) + exp(b))
Expr log_add_exp(const Expr& a, const Expr& b);
Expr tan(const Expr& x);
Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan(const Expr& x);
Expr sinh(const Expr& x);
Expr cosh(const Expr& x);
Expr asinh(const Expr& x);
Expr acosh(const Expr& x);
Expr atanh(const Expr& x);

Expr elu(const Expr& x, double alpha);
Expr gelu(const Expr& x);
Expr gelu_tanh(const Expr& x);
Expr hard_sigmoid(const Expr& x, double slope, double offset);
Expr hard_swish(const Expr& x);
Expr softplus(const Expr& x);
Expr mish(const Expr& x);

}  // namespace ingot::ops
