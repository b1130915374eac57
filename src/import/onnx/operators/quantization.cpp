// Each quantised operator is spelled as its float twin, between dequantising and quantising.
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"
#include "import/onnx/windows.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

ops::Scaling scaling_of_first(Node& node) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  const ops::Scaling given = scaling_at(node, 1, 2);
  return {ops::spread(given.scale, node.input(0), axis, block),
          ops::spread(given.zero_point, node.input(0), axis, block)};
}

DType type_or(Node& node, const std::string& name, DType fallback) {
  return node.integer(name, 0) == 0 ? fallback : node.dtype(name);
}

/// That of the scale, unless it is a power of two.
DType real_type(const ops::Scaling& scaling) {
  return is_float(scaling.scale.dtype()) ? scaling.scale.dtype() : DType::F32;
}

Tensor quantize_linear(Node& node) {
  const ops::Scaling scaling = scaling_of_first(node);
  return ops::quantize_linear(
      node.input(0), scaling,
      {.to = type_or(node, "output_dtype", node.has_input(2) ? node.input(2).dtype() : DType::U8),
       .precision = type_or(node, "precision", real_type(scaling)),
       .saturate = node.flag("saturate", true)});
}

Tensor dequantize_linear(Node& node) {
  const ops::Scaling scaling = scaling_of_first(node);
  return ops::cast(type_or(node, "output_dtype", real_type(scaling)),
                   ops::dequantize_linear(node.input(0), scaling));
}

Outputs dynamic_quantize_linear(Node& node) {
  const Tensor x = ops::cast(DType::F32, node.real(0));
  const ops::Scaling scaling = ops::scaling_to_fit(x);
  return {ops::quantize_linear(x, scaling, {}), scaling.scale, scaling.zero_point};
}

/// Takes and gives channels last.
Tensor convolve(Node& node, const Tensor& x, const Tensor& weights) {
  return ops::convolution(x, ops::to_channels_last(weights), convolution_window(node, x, weights),
                          node.integer("group", 1));
}

Tensor qlinear_conv(Node& node) {
  const bool channels_last = node.flag("channels_last");  // in ONNX Runtime's version
  const Tensor x = dequantized(node, 0);
  Tensor sums = convolve(node, channels_last ? x : ops::to_channels_last(x), dequantized(node, 3, 0));
  if (node.has_input(8)) {
    const Tensor bias = node.whole(8);
    const Tensor scale = ops::map(ops::widened(ops::spread(node.input(1), bias, 0)),
                                  ops::widened(ops::spread(node.input(4), bias, 0)), std::multiplies());
    sums = ops::add_bias(sums, ops::dequantize_linear(bias, {scale}));
  }
  return quantized(node, channels_last ? sums : ops::to_channels_first(sums), 6);
}

Tensor conv_integer(Node& node) {
  const auto centered = [&](const Tensor& codes, int zero_point) {
    return ops::center(codes, ops::spread(node.optional_input(zero_point), codes, 0));
  };
  Tensor x = ops::to_channels_last(node.whole(0));
  const Tensor weights = node.whole(1);
  ops::Window window = convolution_window(node, x, weights);
  // Kernels pad only with constants, so a zero point that the run decides is stored around the input.
  if (node.has_input(2) && !node.scalar(2).is_const()) {
    ops::require_same_type({x, node.input(2)});
    Shape before(x.rank(), 0);
    Shape after = before;
    for (size_t k = 0; k < window.size(); ++k) {
      std::swap(before[k + 1], window[k].pad_before);
      std::swap(after[k + 1], window[k].pad_after);
    }
    x = ops::pad(x, before, after, ops::PadMode::Constant, node.scalar(2));
  }
  return ops::to_channels_first(ops::convolution(centered(x, 2), ops::to_channels_last(centered(weights, 3)),
                                                 window, node.integer("group", 1)));
}

Tensor qlinear_matmul(Node& node) {
  const Tensor a = dequantized_matrices(node, 0, 1, 2, -2);
  const Tensor product = ops::matmul(a, dequantized_matrices(node, 3, 4, 5, -1));
  const Tensor zero_point = for_matrices(node.input(7), product, -2);
  return ops::quantize_linear(product, {for_matrices(node.input(6), product, -2), zero_point},
                              {.to = zero_point.dtype()});
}

Tensor matmul_integer(Node& node) {
  const auto centered = [&](int position, int axis) {
    const Tensor codes = node.whole(position);
    return ops::center(codes, for_matrices(node.optional_input(position + 2), codes, axis));
  };
  const Tensor a = centered(0, -2);
  return ops::matmul(a, centered(1, -1));
}

}  // namespace

OperatorTable quantization_operators() {
  return {
      {"QuantizeLinear", quantize_linear},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"ConvInteger", conv_integer},
      {"MatMulInteger", matmul_integer},
      {"com.microsoft.QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.QLinearConv", qlinear_conv},
  };
}

}  // namespace ingot::import::onnx
