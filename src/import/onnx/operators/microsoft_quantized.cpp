// What ONNX Runtime's quantisers write, spelled as float operators between dequantising and quantising.
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace ingot::import::onnx {
namespace {

/// The inputs are x, its scale and zero point, and those of the result.
Operator qlinear_unary(const std::string& twin) {
  return [=](Node& node) {
    const DType dtype = node.input(0).dtype();
    const bool channels_last = node.flag("channels_last");
    if (channels_last) ops::require_min_rank(node.input(0), 2, "the input");
    const Tensor x = dequantized(node, 0);
    node.replace_input(0, channels_last ? ops::to_channels_first(x) : x);
    const Tensor result = apply_operator(twin, node);
    return quantized(node, channels_last ? ops::to_channels_last(result) : result, 3, dtype);
  };
}

/// The zero points join in one constant, so that this rounds as ONNX Runtime does.
Tensor qlinear_add(Node& node) {
  const auto number = [&](int position) {
    return node.has_input(position) ? ir::cast(DType::F32, node.scalar(position))
                                    : ir::int_const(DType::F32, 0);
  };
  ops::require_same_type({node.whole(0), node.whole(3)});
  for (const int scale : {1, 4, 6}) node.real(scale);
  const Expr from_a = number(1) / number(6);
  const Expr from_b = number(4) / number(6);
  const Expr offset = number(7) - (from_a * number(2) + from_b * number(5));
  const Tensor steps = ops::map(node.input(0), node.input(3), [&](const Expr& a, const Expr& b) {
    return ir::cast(DType::F32, a) * from_a + (ir::cast(DType::F32, b) * from_b + offset);
  });
  return ops::quantize_linear(steps, {node.graph().from_elements(DType::F32, {}, {1})},
                              {.to = node.input(0).dtype()});
}

Tensor qlinear_mul(Node& node) {
  const Tensor a = dequantized(node, 0);
  return quantized(node, ops::map(a, dequantized(node, 3), std::multiplies()), 6, node.input(0).dtype());
}

Tensor qlinear_softmax(Node& node) {
  const Tensor x = dequantized(node, 0);
  const int axis = node.axis(x.rank(), -1);
  const ops::Axes axes = ops::axis_range(axis, node.integer("opset") < 13 ? x.rank() : axis + 1);
  return quantized(node, ops::softmax(x, axes), 3, node.input(0).dtype());
}

Tensor qlinear_reduce_mean(Node& node) {
  const Tensor x = dequantized(node, 0);
  const ops::Axes axes = ops::to_axes(node.integers("axes"), x.rank());
  const Tensor mean = ops::mean(x, axes);
  return quantized(node, node.flag("keepdims", true) ? mean : ops::squeeze(mean, axes), 3,
                   node.input(0).dtype());
}

Tensor qlinear_concat(Node& node) {
  std::vector<Tensor> parts = {dequantized(node, 2)};
  for (int position = 5; position < node.input_count(); position += 3)
    parts.push_back(dequantized(node, position));
  return quantized(node, ops::concat(parts, node.axis(parts[0].rank())), 0);
}

Tensor qlinear_where(Node& node) {
  const auto choice = [&](int position) { return quantized(node, dequantized(node, position), 7); };
  const Tensor chosen = choice(1);
  return ops::map(node.boolean(0), chosen, choice(4), ir::select);
}

Tensor qgemm(Node& node) {
  const auto matrix = [&](int position, const std::string& transposed, int axis) {
    ops::require_rank(node.input(position), 2, "a matrix");
    const bool flips = node.flag(transposed);
    const Tensor x = dequantized(node, position, flips ? 1 - axis : axis);
    return flips ? ops::transpose(x, {1, 0}) : x;
  };
  const Tensor a = matrix(0, "transA", 0);
  Tensor product = ops::matmul(a, matrix(3, "transB", 1));
  if (node.has_input(6)) {
    const Tensor unit = ops::map(ops::spread(node.real(1), product, 0), ops::spread(node.real(4), product, 1),
                                 std::multiplies());
    const Tensor bias = ops::map(ops::cast(DType::F32, node.whole(6)), unit, std::multiplies());
    product = ops::map(product, ops::broadcast_to(bias, product.shape()), std::plus());
  }
  const double alpha = node.real_attribute("alpha", 1);
  product = ops::map(product, [&](const Expr& x) { return x * alpha; });
  return node.has_input(7) ? quantized(node, product, 7, node.input(0).dtype()) : product;
}

Tensor project(Node& node, const Tensor& x, const Tensor& weights, int bias) {
  const Tensor product = ops::matmul(x, weights);
  if (!node.has_input(bias)) return product;
  return ops::map(product, ops::cast(product.dtype(), node.real(bias)), std::plus());
}

Tensor matmul_integer_to_float(Node& node) {
  const Tensor a = dequantized_matrices(node, 0, 2, 4, -1);
  return ops::cast(node.input(2).dtype(), project(node, a, dequantized_matrices(node, 1, 3, 5, -1), 6));
}

Tensor dynamic_quantize_matmul(Node& node) {
  const Tensor x = ops::cast(DType::F32, node.real(0));
  const ops::Scaling scaling = ops::scaling_to_fit(x);
  const Tensor rounded = ops::dequantize_linear(ops::quantize_linear(x, scaling, {}), scaling);
  return project(node, rounded, dequantized_matrices(node, 1, 2, 3, -1), 4);
}

/// Only the weights are rounded, so this is nearer to the float layer than ONNX Runtime's is.
Outputs dynamic_quantize_lstm(Node& node) {
  for (const auto& [position, scale] : {std::pair(1, 8), {2, 10}}) {
    const Tensor codes = node.input(position);
    ops::require_rank(codes, 3, "a tensor of weights");
    const auto per_gate = [](const Tensor& x) {
      return x.defined() && x.rank() > 0 ? ops::reshape(x, {x.dim(0), 1, -1}) : x;
    };
    const ops::Scaling given = scaling_at(node, scale, scale + 1);
    const Tensor weights = ops::dequantize_linear(codes, {per_gate(given.scale), per_gate(given.zero_point)});
    node.replace_input(position, ops::transpose(weights, {0, 2, 1}));
  }
  return operators().at("LSTM")(node);
}

int64_t block_size(Node& node, std::optional<int64_t> fallback = {}) {
  const int64_t size = node.integer("block_size", fallback);
  if (size < 1) refuse("the block size is {}, but must be positive", size);
  return size;
}

/// Weights of one code for each element, with a scale and an optional zero point for each block along `axis`.
Tensor dequantize_blocks(const Tensor& codes, const ops::Scaling& scaling, int axis, int64_t block,
                         double default_zero_point) {
  const Tensor zero_point = scaling.zero_point.defined()
                                ? scaling.zero_point
                                : codes.graph().from_elements(DType::F32, {}, {default_zero_point});
  const auto real = [&](const Tensor& x) {
    return ops::spread(ops::cast(DType::F32, x), codes, axis, block);
  };
  return ops::map(
      ops::cast(DType::F32, codes), real(zero_point), real(scaling.scale),
      [](const Expr& code, const Expr& zero, const Expr& scale) { return (code - zero) * scale; });
}

Tensor matmul_n_bits(Node& node) {
  node.ignore("accuracy_level");  // the least precision that is allowed
  if (node.integer("weight_prepacked", 0) != 0) ops::unsupported("weights that are packed for a GPU");
  const Tensor x = node.real(0);
  const int64_t bits = node.integer("bits", 4);
  const int64_t block = block_size(node);
  const int64_t depth = node.integer("K");
  const auto rows = [&](int position) { return ops::reshape(node.input(position), {node.integer("N"), -1}); };
  const Tensor codes = ops::unpack_bits(rows(1), bits, depth);
  ops::Scaling scaling{rows(2), node.has_input(3) ? rows(3) : Tensor()};
  if (node.has_input(3) && node.input(3).dtype() == DType::U8)
    scaling.zero_point = ops::unpack_bits(scaling.zero_point, bits, scaling.scale.dim(1));
  const Tensor weights = dequantize_blocks(codes, scaling, 1, block, 1 << (bits - 1));
  return project(node, x, ops::transpose(weights, {1, 0}), 5);
}

Tensor gather_block_quantized(Node& node) {
  Tensor codes = node.input(0);
  ops::Scaling scaling = scaling_at(node, 2, 3);
  const int64_t bits = node.integer("bits", 4);
  const int axis = ops::to_axis(node.integer("quantize_axis", 1), codes.rank());
  const bool is_packed = codes.dtype() == DType::U8;
  if (is_packed) {
    codes = ops::unpack_bits(codes, bits, codes.dim(-1) * 8 / std::max<int64_t>(bits, 1));
    ops::require_rank(scaling.scale, codes.rank(), "the tensor of scales");
    if (node.has_input(3))
      scaling.zero_point = ops::unpack_bits(scaling.zero_point, bits, scaling.scale.dim(-1));
  }
  const Tensor table =
      dequantize_blocks(codes, scaling, axis, block_size(node, 128), is_packed ? 1 << (bits - 1) : 0);
  return ops::gather(ops::cast(scaling.scale.dtype(), table), node.whole(1),
                     ops::to_axis(node.integer("gather_axis", 0), table.rank()), node.known());
}

}  // namespace

OperatorTable microsoft_quantized_operators() {
  return {
      {"com.microsoft.QLinearAdd", qlinear_add},
      {"com.microsoft.QLinearMul", qlinear_mul},
      {"com.microsoft.QLinearSigmoid", qlinear_unary("Sigmoid")},
      {"com.microsoft.QLinearLeakyRelu", qlinear_unary("LeakyRelu")},
      {"com.microsoft.QLinearAveragePool", qlinear_unary("AveragePool")},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_unary("GlobalAveragePool")},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax},
      {"com.microsoft.QLinearReduceMean", qlinear_reduce_mean},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearWhere", qlinear_where},
      {"com.microsoft.QGemm", qgemm},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft.DynamicQuantizeLSTM", {dynamic_quantize_lstm, "computed in float32"}},
      {"com.microsoft.MatMulNBits", {matmul_n_bits, "no `g_idx`; computed in float32"}},
      {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
  };
}

}  // namespace ingot::import::onnx
