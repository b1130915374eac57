// Convolution, matrix products and normalisation.
#include "import/onnx/operators.h"
#include "import/onnx/windows.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/sampling.h"

namespace ingot::import::onnx {
namespace {

Tensor finish_convolution(Node& node, const Tensor& sums) {
  return ops::to_channels_first(node.has_input(2) ? ops::add_bias(sums, node.real(2)) : sums);
}

Tensor conv(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const Tensor weights = node.real(1);
  const ops::Window window = convolution_window(node, x, weights);
  return finish_convolution(
      node, ops::convolution(x, ops::to_channels_last(weights), window, node.integer("group", 1)));
}

Tensor conv_transpose(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const Tensor weights = node.real(1);
  ops::Window window = explicit_window(node, kernel_of(node, weights));
  ops::require_rank(x, weights.rank(), "the input");
  const Integers extra = per_axis(node, "output_padding", window.size(), 0);
  Integers wanted = node.integers("output_shape", Integers());
  if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != window.size())
    refuse("the attribute 'output_shape' has the wrong length");
  const AutoPad mode = auto_pad_of(node);
  for (int k = 0; k < std::ssize(window); ++k) {
    ops::WindowAxis& axis = window[k];
    if (!wanted.empty() || is_same(mode)) {
      const Expr size = wanted.empty() ? x.dim(k + 1) * axis.stride : wanted[k];
      const Expr excess = (x.dim(k + 1) - 1) * axis.stride + extra[k] + axis.span() - size;
      // An output that is larger than the windows reach grows at its end.
      axis.pad_evenly(max(excess, 0), mode == AutoPad::SameUpper);
      axis.pad_after = axis.pad_after + min(excess, 0);
    }
    axis.pad_after = axis.pad_after - extra[k];
  }
  return finish_convolution(
      node, ops::transposed_convolution(x, ops::to_channels_last(weights), window, node.integer("group", 1)));
}

Tensor deform_conv(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const Tensor weights = node.real(1);
  const ops::Window window = convolution_window(node, x, weights);
  const int64_t shares = node.integer("offset_group", 1);
  if (shares < 1) refuse("the attribute 'offset_group' is {}, but must be positive", shares);
  const Shape taps = {x.dim(0), shares, ir::element_count(ops::window_sizes(window))};
  const auto by_taps = [&](int position, const Shape& each) {
    const Tensor values = ops::cast(x.dtype(), node.real(position));
    ops::require_rank(values, x.rank(), fmt::format("input {}", position));
    return ops::reshape(values, ops::join({taps, each, ops::tail(values.shape(), 2)}));
  };
  const Tensor offsets = by_taps(2, {window.size()});
  const Tensor sums = ops::deformable_convolution(x, ops::to_channels_last(weights), offsets,
                                                  node.has_input(4) ? by_taps(4, {}) : Tensor(), window,
                                                  node.integer("group", 1));
  return ops::to_channels_first(node.has_input(3) ? ops::add_bias(sums, node.real(3)) : sums);
}

Tensor grouped_matmul(Node& node) {
  const Tensor x = node.number(0);
  const Tensor groups = node.input(2);
  ops::require_rank(x, 2, "the input");
  ops::require_rank(groups, 2, "the tensor of groups");
  const Tensor weights = ops::transpose(
      node.number(1), node.integer("transB", 0) != 0 ? ops::Axes{0, 2, 1} : ops::Axes{0, 1, 2});
  ops::require_same_type({x, weights});
  ops::require_shape(x, {groups.dim(0), weights.dim(1)}, "the input");
  ops::check_indices(groups, weights.dim(0), node.known());
  const Tensor products = node.graph().reduce(
      ops::join({groups.shape(), {weights.dim(2)}}), ir::Op::Add, {x.dim(1)},
      [&](const Indices& i, const Indices& r) {
        return x({i[0], r[0]}) * weights({ops::safe_index(groups({i[0], i[1]}), weights.dim(0)), r[0], i[2]});
      });
  if (!node.has_input(3)) return products;
  const Tensor bias = ops::cast(x.dtype(), node.number(3));
  ops::require_shape(bias, {weights.dim(0), weights.dim(2)}, "the bias");
  return ops::map(products, ops::gather(bias, groups, 0, node.known()), std::plus());
}

Tensor matmul(Node& node) {
  const Tensor a = node.number(0);
  return ops::matmul(a, node.number(1));
}

Tensor gemm(Node& node) {
  if (node.opset() < 29) ops::require_rank(node.input(0), 2, "input 0");
  ops::require_rank(node.input(1), 2, "input 1");
  const auto matrix = [&](int position, const std::string& transposed) {
    const Tensor x = node.number(position);
    ops::Axes order = ops::axis_range(0, x.rank());
    if (node.flag(transposed) && x.rank() > 1) std::swap(order[x.rank() - 2], order.back());
    return ops::transpose(x, order);
  };
  const auto scaled = [](const Tensor& x, double factor) {
    if (factor == 1) return x;
    if (!is_float(x.dtype())) ops::unsupported("scaling integers by {}", factor);
    return ops::map(x, [&](const Expr& value) { return value * factor; });
  };
  const Tensor a = matrix(0, "transA");
  const Tensor product = scaled(ops::matmul(a, matrix(1, "transB")), node.real_attribute("alpha", 1));
  const double beta = node.real_attribute("beta", 1);
  node.ignore_input(2);
  if (!node.has_input(2) || beta == 0) return product;
  const Tensor addend = scaled(node.number(2), beta);
  ops::require_same_type({product, addend});
  return ops::map(product, ops::broadcast_to(addend, product.shape()), std::plus());
}

double epsilon_of(Node& node) {
  node.ignore("stash_type");  // statistics are in float32 at least
  return node.real_attribute("epsilon", 1e-5);
}

/// An input of shape `sizes`, made to broadcast against `x` from its axis 1 on.
Tensor per_channel(Node& node, int position, const Tensor& x, Shape sizes) {
  const Tensor values = ops::cast(x.dtype(), node.real(position));
  ops::require_shape(values, sizes, fmt::format("input {}", position));
  sizes.resize(x.rank() - 1, 1);
  return ops::reshape(values, sizes);
}

Outputs batch_normalization(Node& node) {
  const Tensor original = node.real(0);
  ops::require_min_rank(original, 1, "the input");
  const Tensor x = original.rank() == 1 ? ops::unsqueeze(original, {1}) : original;
  const Shape sizes = ops::part(x.shape(), 1, node.flag("spatial", true) ? 2 : x.rank());
  const Tensor gain = per_channel(node, 1, x, sizes);
  const Tensor bias = per_channel(node, 2, x, sizes);
  Tensor mean = per_channel(node, 3, x, sizes);
  Tensor variance = per_channel(node, 4, x, sizes);
  const double momentum = node.real_attribute("momentum", 0.9);
  Outputs outputs(1);
  if (node.flag("training_mode")) {
    const auto blend = [&](int position, const Tensor& running, const Tensor& current) {
      const Tensor next = ops::map(
          running, current, [&](const Expr& a, const Expr& b) { return a * momentum + b * (1 - momentum); });
      outputs.push_back(ops::cast(node.input(position).dtype(), ops::reshape(next, sizes)));
      return current;
    };
    ops::Axes others = ops::axis_range(2, x.rank());
    others.push_back(0);
    mean = blend(3, mean, ops::mean(x, others));
    variance = blend(4, variance,
                     ops::mean(ops::map(x, mean, std::minus()), others, [](const Expr& d) { return d * d; }));
  }
  const double epsilon = epsilon_of(node);
  const Tensor scale =
      ops::map(gain, variance, [&](const Expr& g, const Expr& v) { return g / sqrt(v + epsilon); });
  const Tensor shift =
      ops::map(bias, mean, scale, [](const Expr& b, const Expr& m, const Expr& s) { return b - m * s; });
  outputs[0] = ops::reshape(ops::scale_and_shift(x, scale, shift), original.shape());
  return outputs;
}

/// Applies inputs 1 and 2, which have a value for each place along axis 1.
Tensor channel_affine(Node& node, const Tensor& x) {
  const Tensor scale = per_channel(node, 1, x, {x.dim(1)});
  return ops::scale_and_shift(x, scale, per_channel(node, 2, x, {x.dim(1)}));
}

Tensor instance_normalization(Node& node) {
  const Tensor x = node.real(0);
  ops::require_min_rank(x, 2, "the input");
  return channel_affine(node, ops::standardize(x, ops::axis_range(2, x.rank()), epsilon_of(node)).result);
}

Tensor group_normalization(Node& node) {
  const Tensor x = node.real(0);
  ops::require_min_rank(x, 2, "the input");
  const int64_t groups = node.integer("num_groups");
  if (groups < 1) refuse("the attribute 'num_groups' is {}, but must be positive", groups);
  const Tensor grouped =
      ops::reshape(x, ops::join({{x.dim(0), groups, x.dim(1) / groups}, ops::tail(x.shape(), 2)}));
  const Tensor standard =
      ops::standardize(grouped, ops::axis_range(2, grouped.rank()), epsilon_of(node)).result;
  if (node.opset() < 21) return ops::reshape(channel_affine(node, standard), x.shape());
  return channel_affine(node, ops::reshape(standard, x.shape()));
}

ops::Axes trailing_axes(Node& node) {
  const int rank = node.input(0).rank();
  return ops::axis_range(node.axis(rank, -1), rank);
}

Outputs layer_normalization(Node& node) {
  // The statistics have a type of their own, so the input is not taken as an operand.
  const Tensor x = node.input(0);
  if (!is_float(x.dtype())) refuse("the input is {}, but must be a float", name_of(x.dtype()));
  const DType stash = node.has("stash_type") ? node.dtype("stash_type") : DType::F32;
  const auto [standard, mean, inverse_deviation] =
      ops::standardize(ops::widened(x), trailing_axes(node), epsilon_of(node));
  const Tensor scale = node.real(1);
  const Tensor result = ops::scale_and_shift(standard, scale, node.has_input(2) ? node.real(2) : Tensor());
  return {ops::cast(x.dtype(), result), ops::cast(stash, mean), ops::cast(stash, inverse_deviation)};
}

Tensor rms_normalization(Node& node) {
  const Tensor x = ops::widened(node.input(0));
  if (!is_float(x.dtype())) refuse("the input is {}, but must be a float", name_of(x.dtype()));
  const Tensor unit =
      ops::map(x, ops::inverse_rms(x, trailing_axes(node), epsilon_of(node)), std::multiplies());
  return ops::cast(node.input(1).dtype(), ops::scale_and_shift(unit, node.real(1), {}));
}

Tensor mean_variance_normalization(Node& node) {
  const Tensor x = node.real(0);
  ops::Axes axes = ops::to_axes(node.integers("axes", Integers{0, 2, 3}), x.rank());
  if (axes.empty()) axes = ops::axis_range(0, x.rank());
  const double epsilon = node.real_attribute("epsilon", 1e-9);
  const Tensor centered = ops::map(x, ops::mean(x, axes), std::minus());
  const Tensor variance = ops::mean(centered, axes, [](const Expr& value) { return value * value; });
  return ops::map(centered, ops::map(variance, [&](const Expr& v) { return 1 / (sqrt(v) + epsilon); }),
                  std::multiplies());
}

Tensor lp_normalization(Node& node) {
  const Tensor x = node.real(0);
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) refuse("the attribute 'p' is {}, but must be 1 or 2", p);
  return ops::lp_normalize(x, node.axis(x.rank(), -1), static_cast<int>(p));
}

Tensor local_response_normalization(Node& node) {
  const Tensor x = node.real(0);
  const int64_t size = node.integer("size");
  return ops::local_response_normalize(
      x, ops::to_axis(1, x.rank()),
      {.size = size,
       .alpha = node.real_attribute("alpha", 1e-4) / static_cast<double>(size),
       .beta = node.real_attribute("beta", 0.75),
       .bias = node.real_attribute("bias", 1)});
}

}  // namespace

OperatorTable layer_operators() {
  return {
      {"Conv", {conv, "the window and the count of channels must be fixed"}},
      {"ConvTranspose", {conv_transpose, "the window and the count of channels must be fixed"}},
      {"DeformConv", {deform_conv, "the window and the count of channels must be fixed"}},
      {"MatMul", matmul},
      {"GroupedMatMul", grouped_matmul},
      {"Det", [](Node& node) { return ops::determinant(node.real(0)); }},
      {"Gemm", {gemm, "integers take no `alpha` or `beta` but 1"}},
      {"Einsum", [](Node& node) { return ops::einsum(node.text("equation"), node.all(&Node::number)); }},
      {"BatchNormalization", {batch_normalization, "training mode from opset 14"}},
      {"InstanceNormalization", instance_normalization},
      {"GroupNormalization", group_normalization},
      {"LayerNormalization", layer_normalization},
      {"RMSNormalization", rms_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"LpNormalization", lp_normalization},
      {"LRN", local_response_normalization},
  };
}

}  // namespace ingot::import::onnx
