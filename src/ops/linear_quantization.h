// Quantisation as ONNX defines it: real = (code - zero_point) * scale, where codes are rounded half to even.
// These are the plain formulas. passes/integers.cpp turns what lies between them into integer arithmetic.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// Both broadcast to the tensor. A zero point that is undefined is 0.
struct Scaling {
  Tensor scale;
  Tensor zero_point;
};

/// A scale or zero point, made to broadcast to `x`. It has one element, or one for each place along `axis`;
/// or, if `block` is not 0, the shape of `x` but for one element in each block along `axis`.
Tensor spread(const Tensor& parameter, const Tensor& x, int64_t axis, int64_t block = 0);

struct Quantizing {
  DType to = DType::U8;
  DType precision = DType::F32;  ///< of the division
  bool saturate = true;          ///< for the 8-bit floats
};
Tensor quantize_linear(const Tensor& x, const Scaling& scaling, const Quantizing& how);
/// Gives float32.
Tensor dequantize_linear(const Tensor& codes, const Scaling& scaling);
/// Integer codes less their zero point, as int32.
Tensor center(const Tensor& codes, const Tensor& zero_point);

/// The uint8 scaling that spans zero and all of a float32 tensor.
Scaling scaling_to_fit(const Tensor& x);

/// Splits each byte along the last axis into uint8 fields of `bits`, the lowest first, and keeps `count`.
Tensor unpack_bits(const Tensor& bytes, int64_t bits, const Expr& count);

}  // namespace ingot::ops
