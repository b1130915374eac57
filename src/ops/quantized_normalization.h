// Quantised operators that scale each line along the last axis. Each fixes its result's encoding.
#pragma once

#include "ops/quantized.h"

namespace ingot::ops {

/// Of x * beta. For 8 bits, the result has all the steps of `dtype` from 0 to 1; for int16, steps of 2^-15.
Quantized quantized_softmax(const Quantized& x, float beta, DType dtype);
/// Of 8 bits, in steps of 1/16 up to the type's highest value.
Quantized quantized_log_softmax(const Quantized& x);
/// Of 8 bits, in steps of 1/128 around the middle of the type.
Quantized quantized_l2_normalize(const Quantized& x);

}  // namespace ingot::ops
