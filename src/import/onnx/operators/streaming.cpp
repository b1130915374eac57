// Layers of language models that hand their state from one chunk of a sequence to the next.
#include "import/onnx/operators.h"
#include "ops/attention.h"
#include "ops/linear_attention.h"
#include "ops/movement.h"
#include "ops/window.h"

namespace ingot::import::onnx {
namespace {

/// The input at `position`, or zeros.
Tensor state_of(Node& node, int position, DType dtype, const Shape& shape) {
  ops::require_valid(shape);
  if (!node.has_input(position))
    return node.graph().compute(shape, [&](const Indices&) { return ir::int_const(dtype, 0); });
  ops::require_shape(node.input(position), shape, "the past state");
  return ops::broadcast_to(ops::cast(dtype, node.input(position)), shape);
}

Outputs linear_attention(Node& node) {
  node.ignore("chunk_size");
  const auto [is_gated, is_delta] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"linear", {false, false}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}}});
  // The state may have a type of its own, so no input is taken as an operand.
  const auto by_heads = [&](int position, int64_t count) {
    return ops::split_heads(ops::cast(DType::F32, node.input(position)), count);
  };
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t heads = node.integer("v_num_heads", 0) == 0 ? key_heads : node.integer("v_num_heads");
  const Tensor queries = by_heads(0, node.integer("q_num_heads"));
  ops::LinearAttention layer{.queries = heads == key_heads ? queries : ops::repeat_heads(queries, heads),
                             .keys = ops::repeat_heads(by_heads(1, key_heads), heads),
                             .values = by_heads(2, heads)};
  layer.state = state_of(node, 3, DType::F32, {queries.dim(0), heads, queries.dim(3), layer.values.dim(3)});
  if (is_gated) layer.decay = by_heads(4, heads);
  if (is_delta) {
    ops::require_rank(node.input(5), 3, "the tensor of rates");
    layer.rates = by_heads(5, ops::fixed(node.input(5).dim(2), "the number of rates"));
  }
  const auto [result, state, states] = ops::linear_attention(layer);
  const double given = node.real_attribute("scale", 0);
  const Expr scale = given != 0 ? given : 1 / sqrt(ir::cast(DType::F32, queries.dim(3)));
  const Tensor scaled = ops::map(ops::merge_heads(result), [&](const Expr& x) { return x * scale; });
  const DType state_type = node.input(node.has_input(3) ? 3 : 0).dtype();
  return {ops::cast(node.input(0).dtype(), scaled), ops::cast(state_type, state),
          ops::cast(state_type, ops::transpose(states, {1, 0, 2, 3, 4}))};
}

Outputs causal_convolution(Node& node) {
  const Tensor x = node.real(0);
  const Tensor weights = node.real(1);
  ops::require_rank(x, 3, "the input");
  ops::require_rank(weights, 3, "the weight tensor");
  ops::require_shape(weights, {x.dim(1), 1, weights.dim(2)}, "the weight tensor");
  const ops::WindowAxis axis{.size = ops::fixed(weights.dim(2), "the size of a window"),
                             .dilation = node.integer("dilation", 1)};
  if (axis.size < 1 || axis.dilation < 1) refuse("the window is empty, or its dilation is not positive");
  const Expr history = axis.span() - 1;
  const Tensor all = ops::concat({state_of(node, 3, x.dtype(), {x.dim(0), x.dim(1), history}), x}, 2);
  Tensor sums = ops::to_channels_last(x);
  if (!x.dim(2).is(0)) {
    sums = ops::convolution(ops::to_channels_last(all), ops::to_channels_last(weights), {axis},
                            ops::fixed(weights.dim(0), "the number of channels"));
  }
  if (node.has_input(2)) sums = ops::add_bias(sums, node.real(2));
  if (node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}}))
    sums = ops::map(sums, [](const Expr& z) { return z * sigmoid(z); });
  return {ops::to_channels_first(sums),
          node.graph().compute({x.dim(0), x.dim(1), history},
                               [&](const Indices& i) { return all({i[0], i[1], i[2] + x.dim(2)}); })};
}

}  // namespace

OperatorTable streaming_operators() {
  return {
      {"LinearAttention", linear_attention},
      {"CausalConvWithState", {causal_convolution, "the window and the count of channels must be fixed"}}};
}

}  // namespace ingot::import::onnx
