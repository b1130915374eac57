// Quantised operators that work on each element alone. Those with two operands broadcast.
#pragma once

#include "ops/quantized.h"

namespace ingot::ops {

Tensor quantized_add(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_subtract(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_multiply(const Quantized& a, const Quantized& b, const Encoding& output);
/// A divisor of zero counts as one step.
Tensor quantized_divide(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_squared_difference(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_prelu(const Quantized& x, const Quantized& slope, const Encoding& output);

/// The same numbers in another encoding.
Tensor convert(const Quantized& x, const Encoding& output);
/// The same for a part of a concatenation, which rounds otherwise.
Tensor convert_for_concat(const Quantized& x, const Encoding& output);

/// Clamps to the output's limits.
Tensor quantized_relu(const Quantized& x, const Encoding& output);
Tensor quantized_leaky_relu(const Quantized& x, float slope, const Encoding& output);
Tensor quantized_abs(const Quantized& x, const Encoding& output);
/// Rounds down.
Tensor quantized_sqrt(const Quantized& x, const Encoding& output);
/// Gives the largest value where x is not positive.
Tensor quantized_inverse_sqrt(const Quantized& x, const Encoding& output);
Tensor quantized_hard_swish(const Quantized& x, const Encoding& output);
Tensor quantized_logistic(const Quantized& x, const Encoding& output);
Tensor quantized_tanh(const Quantized& x, const Encoding& output);
/// Any function of a float32, which is worked out at compile time.
Tensor quantized_function(const Quantized& x, const Unary& function, const Encoding& output);

}  // namespace ingot::ops
