#include "import/onnx/windows.h"

#include <algorithm>

namespace ingot::import::onnx {

AutoPad auto_pad_of(Node& node) {
  return node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::NotSet},
                                           {"", AutoPad::NotSet},
                                           {"VALID", AutoPad::Valid},
                                           {"SAME_UPPER", AutoPad::SameUpper},
                                           {"SAME_LOWER", AutoPad::SameLower}});
}

Integers per_axis(Node& node, const std::string& name, size_t count, int64_t least) {
  Integers values = node.integers(name, Integers(count, least));
  if (values.size() != count || std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
    refuse("the attribute '{}' is [{}], but needs {} values of {} or more", name, fmt::join(values, ", "),
           count, least);
  }
  return values;
}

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

ops::Window convolution_window(Node& node, const Tensor& x, const Tensor& weights) {
  return window_over(node, x, kernel_of(node, weights));
}

}  // namespace ingot::import::onnx
