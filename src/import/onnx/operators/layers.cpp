// Convolution, pooling, matrix products and normalisation.
#include <algorithm>

#include "import/onnx/operators.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/scalar.h"
#include "ops/window.h"

namespace ingot::import::onnx {
namespace {

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

AutoPad auto_pad_of(Node& node) {
  return node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::NotSet},
                                           {"", AutoPad::NotSet},
                                           {"VALID", AutoPad::Valid},
                                           {"SAME_UPPER", AutoPad::SameUpper},
                                           {"SAME_LOWER", AutoPad::SameLower}});
}

bool is_same(AutoPad mode) { return mode == AutoPad::SameUpper || mode == AutoPad::SameLower; }

/// A list of `count` values that are no less than `least`, which is also their default.
Integers per_axis(Node& node, const std::string& name, size_t count, int64_t least) {
  Integers values = node.integers(name, Integers(count, least));
  if (values.size() != count || std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
    refuse("the attribute '{}' is [{}], but needs {} values of {} or more", name, fmt::join(values, ", "),
           count, least);
  }
  return values;
}

/// With the padding of `pads`, which an `auto_pad` overrides.
ops::Window explicit_window(Node& node, const Integers& sizes) {
  const size_t rank = sizes.size();
  const Integers strides = per_axis(node, "strides", rank, 1);
  const Integers dilations = per_axis(node, "dilations", rank, 1);
  Integers pads = per_axis(node, "pads", 2 * rank, 0);
  if (auto_pad_of(node) != AutoPad::NotSet) std::ranges::fill(pads, 0);
  ops::Window window;
  for (size_t k = 0; k < rank; ++k) {
    if (sizes[k] < 1) refuse("the window [{}] is empty", fmt::join(sizes, ", "));
    window.push_back({sizes[k], strides[k], dilations[k], pads[k], pads[rank + k]});
  }
  return window;
}

/// For a channels-last `x`.
ops::Window window_over(Node& node, const Tensor& x, const Integers& sizes) {
  ops::require_rank(x, static_cast<int>(sizes.size()) + 2, "the input");
  ops::Window window = explicit_window(node, sizes);
  const AutoPad mode = auto_pad_of(node);
  for (int k = 1; ops::WindowAxis & axis : window) {
    if (is_same(mode)) axis.pad_same(x.dim(k++), mode == AutoPad::SameUpper);
  }
  return window;
}

Integers kernel_of(Node& node, const Tensor& weights) {
  ops::require_min_rank(weights, 3, "the weight tensor");
  Integers sizes;
  for (const Expr& size : ops::tail(weights.shape(), 2))
    sizes.push_back(ops::fixed(size, "the size of a window"));
  if (node.integers("kernel_shape", sizes) != sizes) {
    refuse("the attribute 'kernel_shape' does not fit weights of shape {}", ir::to_string(weights.shape()));
  }
  return sizes;
}

Tensor finish_convolution(Node& node, const Tensor& sums) {
  return ops::to_channels_first(node.has_input(2) ? ops::add_bias(sums, node.real(2)) : sums);
}

Tensor conv(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const Tensor weights = node.real(1);
  const ops::Window window = window_over(node, x, kernel_of(node, weights));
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

ops::Window pool_window(Node& node, const Tensor& x) {
  ops::Window window = window_over(node, x, node.integers("kernel_shape"));
  // With automatic padding, both roundings are specified to give the same size.
  const bool round_up = node.flag("ceil_mode") && auto_pad_of(node) == AutoPad::NotSet;
  for (ops::WindowAxis& axis : window) axis.round_up = round_up;
  return window;
}

Tensor max_pool(Node& node) {
  node.ignore("storage_order");  // of the second output
  const Tensor x = ops::to_channels_last(node.number(0));
  return ops::to_channels_first(ops::pool(x, ir::Op::Max, pool_window(node, x)));
}

Tensor average_pool(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  return ops::to_channels_first(ops::average_pool(x, pool_window(node, x), node.flag("count_include_pad")));
}

/// The p-norm, given a way to sum a function of the elements.
Tensor p_norm(Node& node, const std::function<Tensor(const ops::Unary&)>& sum) {
  const auto p = static_cast<double>(node.integer("p", 2));
  if (p < 1) refuse("the attribute 'p' is {}, but must be positive", p);
  return ops::map(sum([&](const Expr& x) { return ops::power(abs(x), p); }),
                  [&](const Expr& total) { return ops::power(total, 1 / p); });
}

Tensor lp_pool(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  return ops::to_channels_first(p_norm(
      node, [&](const ops::Unary& term) { return ops::pool(x, ir::Op::Add, pool_window(node, x), term); }));
}

ops::Axes spatial_axes(Node& node) {
  ops::require_min_rank(node.input(0), 2, "the input");
  return ops::axis_range(2, node.input(0).rank());
}

Tensor global_lp_pool(Node& node) {
  return p_norm(node, [&](const ops::Unary& term) {
    return ops::reduce(node.real(0), ir::Op::Add, spatial_axes(node), term);
  });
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

Tensor batch_normalization(Node& node) {
  node.ignore("momentum");
  if (node.flag("training_mode")) ops::unsupported("training mode");
  const Tensor original = node.real(0);
  ops::require_min_rank(original, 1, "the input");
  const Tensor x = original.rank() == 1 ? ops::unsqueeze(original, {1}) : original;
  const Shape sizes = ops::part(x.shape(), 1, node.flag("spatial", true) ? 2 : x.rank());
  const Tensor gain = per_channel(node, 1, x, sizes);
  const Tensor bias = per_channel(node, 2, x, sizes);
  const Tensor mean = per_channel(node, 3, x, sizes);
  const Tensor variance = per_channel(node, 4, x, sizes);
  const double epsilon = epsilon_of(node);
  const Tensor scale =
      ops::map(gain, variance, [&](const Expr& g, const Expr& v) { return g / sqrt(v + epsilon); });
  const Tensor shift =
      ops::map(bias, mean, scale, [](const Expr& b, const Expr& m, const Expr& s) { return b - m * s; });
  return ops::reshape(ops::scale_and_shift(x, scale, shift), original.shape());
}

/// Applies inputs 1 and 2, which have a value for each place along axis 1.
Tensor channel_affine(Node& node, const Tensor& x) {
  const Tensor scale = per_channel(node, 1, x, {x.dim(1)});
  return ops::scale_and_shift(x, scale, per_channel(node, 2, x, {x.dim(1)}));
}

Tensor instance_normalization(Node& node) {
  return channel_affine(node, ops::standardize(node.real(0), spatial_axes(node), epsilon_of(node)).result);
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
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"MaxPool", max_pool},
      {"AveragePool", average_pool},
      {"LpPool", lp_pool},
      {"GlobalMaxPool",
       [](Node& node) { return ops::reduce(node.real(0), ir::Op::Max, spatial_axes(node)); }},
      {"GlobalAveragePool", [](Node& node) { return ops::mean(node.real(0), spatial_axes(node)); }},
      {"GlobalLpPool", global_lp_pool},
      {"MatMul", matmul},
      {"Gemm", gemm},
      {"Einsum", [](Node& node) { return ops::einsum(node.text("equation"), node.all(&Node::number)); }},
      {"BatchNormalization", batch_normalization},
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
