// Quantised operators that combine many elements. Shapes are as for the float ones.
#pragma once

#include "ops/quantized.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace ingot::ops {

struct QuantizedWeights {
  Tensor tensor;
  std::vector<float> scales;  ///< one, or one for each output channel
  int zero_point = 0;
  Tensor bias;  ///< for each output channel, in the type of the sums; may be undefined
};

Tensor quantized_convolution(const Quantized& x, const QuantizedWeights& weights, const Window& window,
                             int64_t groups, const Encoding& output);
Tensor quantized_transposed_convolution(const Quantized& x, const QuantizedWeights& weights,
                                        const Window& window, const Encoding& output);
/// The weights are matrices of [inputs, outputs].
Tensor quantized_matmul(const Quantized& x, const QuantizedWeights& weights, const Encoding& output);
/// The same for layers that derive their multipliers otherwise.
Tensor quantized_matmul(const Quantized& x, const QuantizedWeights& weights,
                        const std::vector<Multiplier>& multipliers, const Encoding& output);
/// Of floats and symmetric int8 weights, without the bias. Each row is quantised to the range that it turns
/// out to have, around 0 unless `asymmetric`.
Tensor dynamic_range_matmul(const Tensor& x, const QuantizedWeights& weights, bool asymmetric);

/// The pools keep the input's scale.
Tensor quantized_average_pool(const Tensor& x, const Window& window, const Encoding& output);
Tensor quantized_max_pool(const Tensor& x, const Window& window, const Encoding& output);

Tensor quantized_sum(const Quantized& x, const Axes& axes, const Encoding& output);
Tensor quantized_mean(const Quantized& x, const Axes& axes, const Encoding& output);

/// Bilinear, for [batch, height, width, channels].
Tensor quantized_resize(const Tensor& x, int64_t height, int64_t width, Coordinates coordinates);

}  // namespace ingot::ops
