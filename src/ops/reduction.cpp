#include "ops/reduction.h"

#include <algorithm>

#include "ops/scalar.h"

namespace ingot::ops {
namespace {

/// Reduces `element`, a function of the indices of `x`.
Tensor reduce_over(const Tensor& x, ir::Op reducer, Axes axes, const ir::ElementFunction& element) {
  if (axes.empty()) return x.graph().compute(x.shape(), element);
  std::ranges::sort(axes);
  Shape shape = x.shape();
  Shape reduction;
  for (const int axis : axes) reduction.push_back(std::exchange(shape[axis], 1));
  return x.graph().reduce(shape, reducer, reduction, [&](Indices i, const Indices& r) {
    for (size_t k = 0; k < axes.size(); ++k) i[axes[k]] = r[k];
    return element(i);
  });
}

}  // namespace

Tensor reduce(const Tensor& x, ir::Op reducer, const Axes& axes, const Unary& prepare) {
  return reduce_over(x, reducer, axes, [&](const Indices& i) { return prepare(x(i)); });
}

Tensor mean(const Tensor& x, const Axes& axes, const Unary& prepare) {
  Expr count = 1;
  for (const int axis : axes) count = count * x.dim(axis);
  return map(reduce(x, ir::Op::Add, axes, prepare),
             [&](const Expr& sum) { return sum / ir::cast(sum.dtype(), count); });
}

Tensor log_sum_exp(const Tensor& x, const Axes& axes) {
  // Subtracting an infinite maximum would give NaN.
  const Tensor shift = map(reduce(x, ir::Op::Max, axes), [](const Expr& largest) {
    return select(abs(largest) < ir::highest(largest.type()), largest, 0);
  });
  const Tensor sum = reduce(map(x, shift, std::minus()), ir::Op::Add, axes, ir::exp);
  return map(map(sum, ir::log), shift, std::plus());
}

Tensor position_of(ir::Op extreme, const Tensor& x, int axis, Tie tie) {
  require(x.graph(), x.dim(axis) > 0, "an empty axis has no largest or smallest element");
  const Tensor best = reduce(x, extreme, {axis});
  const ir::Op pick = tie == Tie::First ? ir::Op::Min : ir::Op::Max;
  return cast(DType::I64, reduce_over(x, pick, {axis}, [&](const Indices& i) {
                const Expr is_best = equal(x(i), best(replaced(i, axis, 0))) | is_nan(x(i));
                return select(is_best, ir::cast(DType::I32, i[axis]), ir::identity_of(pick, DType::I32));
              }));
}

// Each element is reduced afresh, but only within its block. What comes before the block is the same running
// total, taken over the blocks' own totals.
Tensor cumulative(const Tensor& x, ir::Op reducer, int axis, Scan scan) {
  constexpr int64_t kBlock = 32;
  ir::Graph& graph = x.graph();
  const Expr& size = x.dim(axis);
  const Expr nothing = ir::identity_of(reducer, x.dtype());
  const bool is_short = size.bounds().max <= 2 * kBlock;
  const Tensor within =
      graph.reduce(x.shape(), reducer, {is_short ? size : kBlock}, [&](const Indices& i, const Indices& r) {
        const Expr position = is_short ? r[0] : i[axis] / kBlock * kBlock + r[0];
        const Expr distance = scan.reverse ? position - i[axis] : i[axis] - position;
        return select((distance >= (scan.exclusive ? 1 : 0)) & (position < size),
                      x(replaced(i, axis, position)), nothing);
      });
  if (is_short) return within;
  require(graph, size <= kMaxDimension, "the axis is too long");
  const Shape blocks = replaced(x.shape(), axis, ceil_div(min(size, kMaxDimension), kBlock));
  const Tensor totals = graph.reduce(blocks, reducer, {kBlock}, [&](const Indices& i, const Indices& r) {
    return x.padded(replaced(i, axis, i[axis] * kBlock + r[0]), nothing);
  });
  const Tensor before = cumulative(totals, reducer, axis, {.exclusive = true, .reverse = scan.reverse});
  return graph.compute(x.shape(), [&](const Indices& i) {
    return ir::apply(reducer, {before(replaced(i, axis, i[axis] / kBlock)), within(i)});
  });
}

}  // namespace ingot::ops
