#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// The sequences are [batch, heads, steps, features]. All have as many heads as the state, but for the
/// queries, which may have several for each.
struct LinearAttention {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor state;  ///< [batch, heads, key features, value features]
  Tensor
      decay;  ///< the logarithm of what each step keeps of the state, for each key feature; may be undefined
  Tensor rates;  ///< of the delta rule, with one feature; if undefined, each value is added as it is
};

struct Attended {
  Tensor result;  ///< [batch, heads, steps, value features]
  Tensor state;
  Tensor states;  ///< after each step, along a new first axis
};

/// Each step adds the outer product of its key and value to the state, and multiplies its query by that.
Attended linear_attention(const LinearAttention& layer);

}  // namespace ingot::ops
