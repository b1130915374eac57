// Reductions along axes. Each reduced axis stays, with size 1, so that the result broadcasts against the
// input.
#pragma once

#include "ops/elementwise.h"

namespace ingot::ops {

/// Combines the elements, after `prepare`, with Add, Mul, Min or Max; or with And or Or if they are Bool.
Tensor reduce(const Tensor& x, ir::Op reducer, const Axes& axes, const Unary& prepare = std::identity());
Tensor mean(const Tensor& x, const Axes& axes, const Unary& prepare = std::identity());
Tensor log_sum_exp(const Tensor& x, const Axes& axes);

enum class Tie : uint8_t { First, Last };
/// The int64 position of the Min or Max. NaN wins.
Tensor position_of(ir::Op extreme, const Tensor& x, int axis, Tie tie);

struct Scan {
  bool exclusive = false;
  bool reverse = false;
};
/// The totals so far along an axis, which start as `nothing`.
Tensor running(const Tensor& x, const Binary& combine, const Expr& nothing, int axis, Scan scan);
/// The running Add or Mul.
Tensor cumulative(const Tensor& x, ir::Op reducer, int axis, Scan scan);

}  // namespace ingot::ops
