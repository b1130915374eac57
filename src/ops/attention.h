// Parts of transformers, on tensors of [batch, heads, sequence, features].
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// From and to [batch, sequence, heads * features].
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor merge_heads(const Tensor& x);
/// Repeats each head of keys or values for the group of query heads that shares it.
Tensor repeat_heads(const Tensor& x, const Expr& heads);

/// Rotates pairs of the first features by angles of [batch, sequence, pairs]. A pair is two neighbours if
/// `interleaved`, and otherwise one feature from each half.
Tensor rotate_pairs(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved);

}  // namespace ingot::ops
