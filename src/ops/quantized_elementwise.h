// Quantised operators that work on each element alone. Those with two operands broadcast.
#pragma once

#include "ops/quantized.h"

namespace ingot::ops {

Tensor quantized_add(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_subtract(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_multiply(const Quantized& a, const Quantized& b, const Encoding& output);
/// Of 8 bits. A divisor of zero counts as one step.
Tensor quantized_divide(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_squared_difference(const Quantized& a, const Quantized& b, const Encoding& output);
Tensor quantized_prelu(const Quantized& x, const Quantized& slope, const Encoding& output);

/// `compare` gets both operands in one scale.
Tensor quantized_compare(const Quantized& a, const Quantized& b, const Binary& compare);
/// Stores sums that `add` makes of int32 numbers, given one tensor of them for each of `terms`. The terms all
/// count as having the first's encoding.
Tensor quantized_total(const std::vector<Quantized>& terms,
                       const std::function<Tensor(const std::vector<Tensor>&)>& add, const Encoding& output);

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
/// Any function of a float32, which is worked out at compile time, for 16 bits at 513 points.
Tensor quantized_function(const Quantized& x, const Unary& function, const Encoding& output);

}  // namespace ingot::ops
