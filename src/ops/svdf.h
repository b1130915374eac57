// A dense layer over the last few inputs, whose weights are products of few pairs of vectors: one over an
// input's features, and one over time.
#pragma once

#include "ops/quantized_layers.h"

namespace ingot::ops {

struct Filtered {
  Tensor result;   ///< [batch, filters / rank]
  Tensor history;  ///< [batch, filters * memory], oldest first
};

/// `feature_weights` is [inputs, filters] and `time_weights` is [filters, memory].
Filtered svdf(const Tensor& x, const Tensor& feature_weights, const Tensor& time_weights,
              const Tensor& history, int64_t rank);
/// The bias is that of `time_weights`.
Filtered quantized_svdf(const Quantized& x, const QuantizedWeights& feature_weights,
                        const QuantizedWeights& time_weights, const Quantized& history, int64_t rank,
                        const Encoding& output);

}  // namespace ingot::ops
