// Copies of a tensor with updates at indices that are data, and are treated as in indexing.h. An update is
// combined with what is there, or replaces it if `combine` is empty; then the last of several wins.
#pragma once

#include "ir/evaluate.h"
#include "ops/elementwise.h"

namespace ingot::ops {

/// `indices` has the shape of `updates`, and gives each one's position along `axis`.
Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                        const Binary& combine, ir::KnownElements& known);
/// The last axis of `indices` holds positions along the first axes of `x`.
Tensor scatter_nd(const Tensor& x, const Tensor& indices, const Tensor& updates, const Binary& combine,
                  ir::KnownElements& known);

/// For each number below `size`, the last position in an int32 list that holds it, or -1. It inverts a
/// permutation.
Tensor last_writers(const Tensor& places, const Expr& size);

}  // namespace ingot::ops
