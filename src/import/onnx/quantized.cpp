#include "import/onnx/quantized.h"

namespace ingot::import::onnx {

ops::Scaling scaling_at(Node& node, int scale, int zero_point) {
  return {node.input(scale), node.optional_input(zero_point)};
}

ops::Scaling scaling_along(Node& node, int scale, int zero_point, const Tensor& x, int64_t axis) {
  const ops::Scaling given = scaling_at(node, scale, zero_point);
  return {ops::spread(given.scale, x, axis), ops::spread(given.zero_point, x, axis)};
}

Tensor dequantized(Node& node, int position, int64_t axis) {
  const Tensor codes = node.input(position);
  return ops::dequantize_linear(codes, scaling_along(node, position + 1, position + 2, codes, axis));
}

Tensor quantized(Node& node, const Tensor& x, int scale, DType fallback) {
  const ops::Scaling scaling = scaling_along(node, scale, scale + 1, x, 1);
  return ops::quantize_linear(x, scaling,
                              {.to = scaling.zero_point.defined() ? scaling.zero_point.dtype() : fallback});
}

Tensor for_matrices(const Tensor& parameter, const Tensor& matrices, int axis) {
  return parameter.defined() && parameter.rank() <= 1 ? ops::spread(parameter, matrices, axis) : parameter;
}

Tensor dequantized_matrices(Node& node, int codes, int scale, int zero_point, int axis) {
  const Tensor x = node.input(codes);
  const ops::Scaling given = scaling_at(node, scale, zero_point);
  return ops::dequantize_linear(
      x, {for_matrices(given.scale, x, axis), for_matrices(given.zero_point, x, axis)});
}

}  // namespace ingot::import::onnx
