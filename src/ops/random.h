// Random numbers as a function of where and when they are drawn, so that they vectorise and fuse like any
// map.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// The key of a sequence of draws: two uint32 scalars.
using RandomKey = std::array<Expr, 2>;

/// A key that is unrelated to this one, and to those for other values of an integer.
RandomKey derive_key(const RandomKey& key, const Expr& integer);

/// Float32 or float64 from 0 to below 1.
Tensor random_uniform(ir::Graph& graph, const RandomKey& key, DType dtype, const Shape& shape);
/// With mean 0 and deviation 1.
Tensor random_normal(ir::Graph& graph, const RandomKey& key, DType dtype, const Shape& shape);
/// `count` int64 classes for each row of a matrix of log-probabilities, which need not be normalised.
Tensor random_classes(const RandomKey& key, const Tensor& logits, const Expr& count);

}  // namespace ingot::ops
