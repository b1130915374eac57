// Sorting and selection. Equal elements keep their order, and NaN is the largest.
#pragma once

#include "ir/evaluate.h"
#include "ops/common.h"

namespace ingot::ops {

enum class Order : uint8_t { Ascending, Descending };

struct Ranked {
  Tensor values;
  Tensor positions;  ///< int32
};
/// The first `count` elements along an axis, were it sorted.
Ranked top_k(const Tensor& x, int axis, const Expr& count, Order order);

/// The distinct slices along an axis. The lists are int32.
struct Distinct {
  Tensor values;
  Tensor firsts;   ///< where each first occurs
  Tensor inverse;  ///< which of them each slice of the input is
  Tensor counts;
};
/// In ascending order if `sorted`, and otherwise as they first occur.
Distinct unique(const Tensor& x, int axis, bool sorted, ir::KnownElements& known);

}  // namespace ingot::ops
