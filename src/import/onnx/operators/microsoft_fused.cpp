// The float layers that ONNX Runtime's optimisers join. They are taken apart again, and fused as any others.
#include <algorithm>

#include "import/onnx/activations.h"
#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/scalar.h"

namespace ingot::import::onnx {
namespace {

/// Adds an input, unless it is left out.
Tensor plus(Node& node, const Tensor& x, int position) {
  if (!node.has_input(position)) return x;
  return ops::map(x, ops::cast(x.dtype(), node.real(position)), std::plus());
}

Tensor activate(Node& node, const Tensor& x, Parameters alphas, Parameters betas) {
  const std::string name = node.text("activation", "");
  return name.empty() ? x : ops::map(x, activation_of(name, alphas, betas));
}

Tensor fused_conv(Node& node) {
  Parameters alphas = Parameters::listed(node, "activation_params");
  Parameters betas = alphas;
  betas.next(0);
  return activate(node, plus(node, apply_operator("Conv", node), 3), alphas, betas);
}

Tensor fused_gemm(Node& node) {
  const auto given = [&](std::initializer_list<std::string> names) {
    Parameters parameters;
    for (const std::string& name : names) {
      if (node.has(name)) parameters.values.push_back(node.real_attribute(name));
    }
    return parameters;
  };
  return activate(node, apply_operator("Gemm", node), given({"activation_alpha"}),
                  given({"activation_beta", "activation_gamma"}));
}

Tensor fused_matmul(Node& node) {
  const auto matrices = [&](int position, const std::string& letter) {
    const Tensor x = node.real(position);
    ops::Axes order = ops::axis_range(0, x.rank());
    if (node.flag("transBatch" + letter) && x.rank() > 2)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (node.flag("trans" + letter) && x.rank() > 1) std::swap(order[x.rank() - 2], order.back());
    return ops::transpose(x, order);
  };
  const Tensor a = matrices(0, "A");
  const double alpha = node.real_attribute("alpha", 1);
  return ops::map(ops::matmul(a, matrices(1, "B")), [&](const Expr& x) { return x * alpha; });
}

Tensor quick_gelu(Node& node) {
  const double alpha = node.real_attribute("alpha", 1.702);
  return ops::map(node.real(0), [&](const Expr& x) { return x * sigmoid(x * alpha); });
}

Tensor bias_split_gelu(Node& node) {
  const Tensor x = plus(node, node.real(0), 1);
  const std::vector<Tensor> halves =
      ops::split(x, ops::to_axis(-1, x.rank()), Shape(2, x.dim(ops::to_axis(-1, x.rank())) / 2));
  return ops::map(halves[0], halves[1],
                  [](const Expr& value, const Expr& gate) { return value * ops::gelu(gate); });
}

/// Of the last axis, with the gain at `position` and the optional bias after it.
ops::Standardized layer_norm(Node& node, const Tensor& x, int position) {
  ops::Standardized standard =
      ops::standardize(x, {ops::to_axis(-1, x.rank())}, node.real_attribute("epsilon", 1e-12));
  standard.result = ops::scale_and_shift(standard.result, node.real(position),
                                         node.has_input(position + 1) ? node.real(position + 1) : Tensor());
  return standard;
}

/// The result, and the inverse of the root mean square.
std::pair<Tensor, Tensor> rms_norm(const Tensor& x, const Tensor& gain, int first_axis, double epsilon) {
  const Tensor inverse = ops::inverse_rms(x, ops::axis_range(first_axis, x.rank()), epsilon);
  return {ops::scale_and_shift(ops::map(x, inverse, std::multiplies()), gain, {}), inverse};
}

Outputs simplified_layer_norm(Node& node) {
  node.ignore("stash_type");  // statistics are in float32 at least
  const Tensor x = ops::widened(node.input(0));
  if (!is_float(x.dtype())) refuse("the input is {}, but must be a float", name_of(x.dtype()));
  const auto [result, inverse] =
      rms_norm(x, node.real(1), node.axis(x.rank(), -1), node.real_attribute("epsilon", 1e-5));
  return {ops::cast(node.input(1).dtype(), result), inverse};
}

Outputs skip_layer_norm(Node& node) {
  const Tensor sum = plus(node, plus(node, node.real(0), 4), 1);
  const auto [result, mean, inverse_deviation] = layer_norm(node, sum, 2);
  return {result, mean, inverse_deviation, sum};
}

Outputs skip_simplified_layer_norm(Node& node) {
  const Tensor sum = plus(node, plus(node, node.real(0), 3), 1);
  const auto [result, inverse] =
      rms_norm(sum, node.real(2), ops::to_axis(-1, sum.rank()), node.real_attribute("epsilon", 1e-12));
  return {result, ops::map(inverse, [](const Expr& x) { return ir::int_const(x.type(), 0); }), inverse, sum};
}

Outputs embed_layer_norm(Node& node) {
  node.ignore("mask_index_type");  // which says only whether the second output is wanted
  const Tensor words = node.whole(0);
  ops::require_rank(words, 2, "the tensor of words");
  const auto embed = [&](int table, const Tensor& indices) {
    ops::require_rank(node.input(table), 2, "a table of embeddings");
    ops::require_same_type({node.input(2), node.input(table)});
    return ops::widened(ops::gather(node.input(table), indices, 0, node.known()));
  };
  const Tensor positions =
      node.has_input(8)
          ? node.whole(8)
          : node.graph().compute({words.dim(1)}, [](const Indices& i) { return ir::cast(DType::I32, i[0]); });
  Tensor sum = embed(2, words);
  sum = ops::map(sum, embed(3, positions), std::plus());
  if (node.has_input(1)) sum = ops::map(sum, embed(4, node.whole(1)), std::plus());

  const bool has_mask = node.has_input(7);
  if (has_mask) ops::require_shape(node.whole(7), words.shape(), "the mask");
  const Tensor lengths = ops::reduce(has_mask ? node.whole(7) : words, ir::Op::Add, {1}, [&](const Expr& x) {
    return has_mask ? ir::cast(DType::I32, equal(x, 1)) : ir::int_const(DType::I32, 0);
  });
  const DType dtype = node.input(2).dtype();
  return {ops::cast(dtype, layer_norm(node, sum, 5).result), ops::squeeze(lengths, {1}),
          ops::cast(dtype, sum)};
}

Tensor group_norm(Node& node) {
  const bool channels_last = node.flag("channels_last", true);
  ops::require_rank(node.input(0), 4, "the input");
  const Tensor x = channels_last ? node.real(0) : ops::to_channels_last(node.real(0));
  const int64_t groups = node.integer("groups");
  if (groups < 1) refuse("the attribute 'groups' is {}, but must be positive", groups);
  const Tensor grouped =
      ops::reshape(x, ops::join({ops::part(x.shape(), 0, 3), {groups, x.dim(3) / groups}}));
  const Tensor standard = ops::standardize(grouped, {1, 2, 4}, node.real_attribute("epsilon", 1e-5)).result;
  Tensor result = ops::scale_and_shift(ops::reshape(standard, x.shape()), node.real(1), node.real(2));
  if (node.flag("activation"))
    result = ops::map(result, [](const Expr& value) { return value * sigmoid(value); });
  return channels_last ? result : ops::to_channels_first(result);
}

Tensor nhwc_max_pool(Node& node) {
  ops::require_min_rank(node.input(0), 3, "the input");
  node.replace_input(0, ops::to_channels_first(node.input(0)));
  return ops::to_channels_last(apply_operator("MaxPool", node));
}

}  // namespace

OperatorTable microsoft_fused_operators() {
  return {
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.TransposeMatMul", fused_matmul},
      {"com.microsoft.Gelu", [](Node& node) { return ops::map(node.real(0), ops::gelu); }},
      {"com.microsoft.BiasGelu", [](Node& node) { return ops::map(plus(node, node.real(0), 1), ops::gelu); }},
      {"com.microsoft.FastGelu",
       [](Node& node) { return ops::map(plus(node, node.real(0), 1), ops::gelu_tanh); }},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.BiasAdd", [](Node& node) { return plus(node, plus(node, node.real(0), 1), 2); }},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"SimplifiedLayerNormalization",
       simplified_layer_norm},  // which ONNX Runtime adds to the default domain
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_simplified_layer_norm},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.GroupNorm", group_norm},
      {"com.microsoft.NhwcMaxPool", nhwc_max_pool},
  };
}

}  // namespace ingot::import::onnx
