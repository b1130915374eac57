#include "ops/reduction.h"

#include <algorithm>

#include "ir/kernel_builder.h"
#include "ops/movement.h"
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

Tensor running(const Tensor& x, const Binary& combine, const Expr& nothing, int axis, Scan scan) {
  const Tensor rows = as_rows(x, axis);
  ir::KernelBuilder kernel(x.graph(), x.dtype(), rows.shape());
  kernel.for_each_row([&](const Expr& row) {
    const Expr total = kernel.mutable_variable("total", nothing);
    kernel.range("j", 0, rows.dim(1), [&](const Expr& j) {
      const Indices at = {row, scan.reverse ? rows.dim(1) - 1 - j : j};
      const Expr grown = kernel.let("grown", combine(total, rows(at)));
      kernel.store(kernel.output(), at, scan.exclusive ? total : grown);
      kernel.assign(total, grown);
    });
  });
  return from_rows(kernel.build("running"), x.shape(), axis);
}

Tensor cumulative(const Tensor& x, ir::Op reducer, int axis, Scan scan) {
  // Along a short axis each total is found afresh, which vectorises, and works on lists of symbolic sizes.
  constexpr int64_t kShort = 16;
  const Expr nothing = ir::identity_of(reducer, x.dtype());
  if (x.dim(axis).bounds().max > kShort) {
    return running(
        x, [&](const Expr& a, const Expr& b) { return ir::apply(reducer, {a, b}); }, nothing, axis, scan);
  }
  return x.graph().reduce(x.shape(), reducer, {x.dim(axis)}, [&](const Indices& i, const Indices& r) {
    const Expr distance = scan.reverse ? r[0] - i[axis] : i[axis] - r[0];
    return select(distance >= (scan.exclusive ? 1 : 0), x(replaced(i, axis, r[0])), nothing);
  });
}

}  // namespace ingot::ops
