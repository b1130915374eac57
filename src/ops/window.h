// Convolution and pooling of [batch, spatial..., channels], with any number of spatial axes.
#pragma once

#include "ops/elementwise.h"

namespace ingot::ops {

/// How a window moves along one spatial axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr pad_before = 0;
  Expr pad_after = 0;
  /// Keeps a last window that overhangs the padding, unless it also starts there.
  bool round_up = false;

  int64_t span() const { return (size - 1) * dilation + 1; }
  /// Shares padding between the two ends.
  void pad_evenly(const Expr& total, bool excess_after);
  /// Pads so that there are ceil(input / stride) outputs.
  void pad_same(const Expr& input, bool excess_after);
};
using Window = std::vector<WindowAxis>;

Shape window_sizes(const Window& window);
/// The batch and spatial dimensions of the result.
Shape window_positions(const Tensor& x, const Window& window);
/// The element that a tap of the window at output `i` covers.
Indices covered(const Window& window, const Indices& i, const Indices& tap, const Expr& channel);

/// `weights` is [output channels, window..., input channels of one group].
Tensor convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups,
                   int padding = 0);
/// A convolution of an input with weights, in a given window.
using Convolve = std::function<Tensor(const Tensor& weights, const Window& window)>;
/// `weights` is [input channels, window..., output channels of one group]. The padding crops the result.
Tensor transposed_convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups);
/// The same, where `convolve` does the arithmetic. It gets each group's output channels several times over.
Tensor transposed_convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups,
                              const Convolve& convolve);

/// Combines each window's elements, after `prepare`, with Add or Max. Padding takes no part.
Tensor pool(const Tensor& x, ir::Op reducer, const Window& window, const Unary& prepare = std::identity());
/// How many elements are in the window at a spatial position.
Expr window_count(const Tensor& x, const Window& window, const Indices& position, bool count_padding);
Tensor average_pool(const Tensor& x, const Window& window, bool count_padding);

}  // namespace ingot::ops
