// Between tensors and lists of numbers that may be known only at run time.
#pragma once

#include "ops/sizes.h"

namespace ingot::ops {

/// Each element of a short integer tensor of static shape, as by `to_size`.
Shape sizes_in(const Tensor& list, ir::KnownElements& known, ir::Interval allowed, Outside outside);

/// From `start` to before `limit`, in steps of `delta`.
Tensor range(ir::Graph& graph, DType dtype, const Expr& start, const Expr& limit, const Expr& delta);

}  // namespace ingot::ops
