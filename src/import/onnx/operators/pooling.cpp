// Pooling, and the ways back from windows to an image.
#include <algorithm>

#include "import/onnx/operators.h"
#include "import/onnx/windows.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/scalar.h"
#include "ops/scatter.h"
#include "ops/unpooling.h"

namespace ingot::import::onnx {
namespace {

ops::Window pool_window(Node& node, const Tensor& x) {
  ops::Window window = window_over(node, x, node.integers("kernel_shape"));
  // With automatic padding, both roundings are specified to give the same size.
  const bool round_up = node.flag("ceil_mode") && auto_pad_of(node) == AutoPad::NotSet;
  for (ops::WindowAxis& axis : window) axis.round_up = round_up;
  return window;
}

/// The indices count through the whole input, and may take its spatial axes in reverse order.
Outputs max_pool(Node& node) {
  const Tensor x = ops::to_channels_last(node.number(0));
  const ops::Window window = pool_window(node, x);
  const bool is_reversed = node.flag("storage_order");
  const Tensor largest = ops::pool(x, ir::Op::Max, window);
  if (node.output_count() < 2) return ops::to_channels_first(largest);
  const Tensor positions = ops::positions_of_largest(x, largest, window);
  const Tensor indices = node.graph().compute(largest.shape(), [&](const Indices& i) {
    Shape sizes = ops::part(x.shape(), 1, x.rank() - 1);
    Indices at = ir::unflatten(ops::clamped_index(positions(i), ir::element_count(sizes)), sizes);
    if (is_reversed) {
      std::ranges::reverse(sizes);
      std::ranges::reverse(at);
    }
    return ir::cast(DType::I64, ir::flatten(ops::join({{i[0], i.back()}, at}),
                                            ops::join({{x.dim(0), x.dim(-1)}, sizes})));
  });
  return {ops::to_channels_first(largest), ops::to_channels_first(indices)};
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

Tensor max_unpool(Node& node) {
  const Tensor x = node.input(0);
  const ops::Window window = explicit_window(node, node.integers("kernel_shape"));
  ops::require_rank(x, static_cast<int>(window.size()) + 2, "the input");
  ops::require_shape(node.input(1), x.shape(), "the tensor of indices");
  Shape shape = x.shape();
  for (int k = 2; const ops::WindowAxis& axis : window) {
    shape[k] = (shape[k] - 1) * axis.stride + axis.size - axis.pad_before - axis.pad_after;
    ++k;
  }
  if (node.has_input(2)) shape = node.dimensions(2);
  ops::require_valid(shape);
  const Tensor zeros = node.graph().compute({ir::element_count(shape)},
                                            [&](const Indices&) { return ir::int_const(x.dtype(), 0); });
  return ops::reshape(ops::scatter_elements(zeros, ops::reshape(node.input(1), {-1}), ops::reshape(x, {-1}),
                                            0, {}, node.known()),
                      shape);
}

Tensor columns_to_image(Node& node) {
  const Tensor columns = node.number(0);
  ops::require_rank(columns, 3, "the input");
  const ops::Window window = explicit_window(node, node.known_integers(2));
  const Shape sizes = ops::window_sizes(window);
  ops::require_valid(sizes);
  const Expr taps = ir::element_count(sizes);
  const Tensor windows = ops::reshape(columns, {columns.dim(0), columns.dim(1) / taps, taps, columns.dim(2)});
  return ops::to_channels_first(ops::overlap_add(windows, node.dimensions(1), window));
}

}  // namespace

OperatorTable pooling_operators() {
  return {
      {"MaxPool", max_pool},
      {"AveragePool", average_pool},
      {"LpPool", lp_pool},
      {"GlobalMaxPool",
       [](Node& node) { return ops::reduce(node.real(0), ir::Op::Max, spatial_axes(node)); }},
      {"GlobalAveragePool", [](Node& node) { return ops::mean(node.real(0), spatial_axes(node)); }},
      {"GlobalLpPool", global_lp_pool},
      {"MaxUnpool", max_unpool},
      {"Col2Im", {columns_to_image, "the block shape must be known"}},
  };
}

}  // namespace ingot::import::onnx
