#pragma once

#include "ops/quantized_layers.h"
#include "ops/recurrent.h"

namespace ingot::ops {

struct QuantizedLstm {
  Quantized x;  ///< [steps, batch, inputs]
  /// [inputs, 4 * hidden] and [hidden, 4 * hidden], with a scale for each of the gates, which are as in
  /// `lstm`.
  QuantizedWeights input_weights;
  QuantizedWeights state_weights;
  Quantized hidden;
  Quantized cell;  ///< int16, with a scale that is a power of two
  float clip = 0;  ///< of the cell, unless it is 0
};
Recurred quantized_lstm(const QuantizedLstm& layer);

}  // namespace ingot::ops
