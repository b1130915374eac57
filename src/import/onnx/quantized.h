// What the quantised operators of ONNX and of ONNX Runtime share.
#pragma once

#include "import/onnx/node.h"
#include "ops/linear_quantization.h"

namespace ingot::import::onnx {

/// The inputs at two positions, of which the second may be left out.
ops::Scaling scaling_at(Node& node, int scale, int zero_point);
/// The same, for the whole of `x` or along one of its axes.
ops::Scaling scaling_along(Node& node, int scale, int zero_point, const Tensor& x, int64_t axis);

/// The input at `position` as float32. The next two are its scale and zero point.
Tensor dequantized(Node& node, int position, int64_t axis = 1);
/// `x` as codes, by the inputs from `scale` on. Without a zero point, they are of type `fallback`.
Tensor quantized(Node& node, const Tensor& x, int scale, DType fallback = DType::U8);

/// A matrix product's scale or zero point. A list is for the rows (axis -2) or the columns (-1) of
/// `matrices`.
Tensor for_matrices(const Tensor& parameter, const Tensor& matrices, int axis);
/// An operand of a matrix product as float32, given the positions of its codes, scale and zero point.
Tensor dequantized_matrices(Node& node, int codes, int scale, int zero_point, int axis);

}  // namespace ingot::import::onnx
