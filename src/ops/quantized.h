// 8-bit and 16-bit tensors that stand for real numbers, and the ways in and out of them. All the quantised
// operators give the bytes that TFLite Micro's reference kernels give, or TFLite's for what those lack. That
// is why one derives its multiplier in float and the next in double.
#pragma once

#include <limits>

#include "ops/elementwise.h"
#include "ops/fixed_point.h"

namespace ingot::ops {

constexpr bool is_8_bit(DType dtype) { return dtype == DType::I8 || dtype == DType::U8; }

/// The real numbers to which an activation function clamps.
struct Limits {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// real = scale * (integer - zero_point)
struct Encoding {
  DType dtype = DType::I8;
  float scale = 1;
  int zero_point = 0;
  Limits limits;  ///< of a result

  /// integer - zero_point, as int32.
  Expr centered(const Expr& stored) const;
  /// Clamps an int32 to the limits and the type, and casts it.
  Expr narrowed(const Expr& value) const;
  /// The inverse of `centered`, with clamping.
  Expr stored(const Expr& value) const { return narrowed(value + zero_point); }
  bool same_numbers_as(const Encoding& other) const {
    return dtype == other.dtype && scale == other.scale && zero_point == other.zero_point;
  }
};

struct Quantized {
  Tensor tensor;
  Encoding encoding;
};

/// Scales int32 or int64 values, with one multiplier or one for each place on the last axis, and stores them.
/// An int64 takes 15 bits of its multiplier, and is rounded once.
Tensor requantize(ir::Graph& graph, const Shape& shape, const ir::ElementFunction& value,
                  const std::vector<Multiplier>& multipliers, const Encoding& output);

/// A float as an int32 from -2^17 to 2^17. Halves round away from zero.
Expr round_to_steps(const Expr& x);
Tensor quantize(const Tensor& x, const Encoding& output);
/// Of any integer type, per tensor or per channel.
Tensor dequantize(const Tensor& x, const ir::Quantization& quantization);

/// A Constant of the values that `function` has on the int32 numbers from `first` to `first` + 255.
Tensor tabulate(ir::Graph& graph, int64_t first, const Unary& function);
/// Applies a function of 8 bits through a table, which a chain of such calls shares. One of more is computed.
Tensor look_up(const Tensor& x, const Unary& function);
/// The same for one value.
Expr look_up(ir::Graph& graph, const Expr& key, const Unary& function);

}  // namespace ingot::ops
