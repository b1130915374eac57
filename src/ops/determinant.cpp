// Gaussian elimination with partial pivoting: the determinant is the signed product of the pivots.
#include "ops/determinant.h"

#include "ir/kernel_builder.h"
#include "ops/movement.h"

namespace ingot::ops {

Tensor determinant(const Tensor& x) {
  require_min_rank(x, 2, "the input");
  const Expr& size = x.dim(-1);
  require(x.graph(), equal(x.dim(-2), size), "the matrices are not square");
  const Shape batch = part(x.shape(), 0, x.rank() - 2);
  const Tensor matrices = reshape(x, {ir::element_count(batch), size, size});
  ir::KernelBuilder kernel(x.graph(), x.dtype(), {matrices.dim(0)});
  kernel.for_each_row([&](const Expr& row) {
    const ir::Cells a = kernel.scratch(x.dtype(), matrices.shape()).row(row);
    kernel.loops("i", a.shape, [&](const Indices& i) { kernel.store(a, i, matrices({row, i[0], i[1]})); });
    const Expr product = kernel.mutable_variable("product", ir::int_const(x.dtype(), 1));
    kernel.range("k", 0, size, [&](const Expr& k) {
      const Expr best = kernel.mutable_variable("best", k);
      kernel.range("i", k + 1, size, [&](const Expr& i) {
        kernel.assign(best, select(abs(a({i, k})) > abs(a({best, k})), i, best));
      });
      kernel.range("j", k, size, [&](const Expr& j) {
        const Expr displaced = kernel.let("displaced", a({k, j}));
        kernel.store(a, {k, j}, a({best, j}));
        kernel.store(a, {best, j}, displaced);
      });
      const Expr pivot = kernel.let("pivot", a({k, k}));
      kernel.assign(product, product * select(equal(best, k), pivot, -pivot));
      kernel.range("i", k + 1, size, [&](const Expr& i) {
        const Expr factor = kernel.let("factor", select(equal(pivot, 0), 0, a({i, k}) / pivot));
        kernel.range("j", k + 1, size,
                     [&](const Expr& j) { kernel.store(a, {i, j}, a({i, j}) - factor * a({k, j})); });
      });
    });
    kernel.store(kernel.output(), {row}, product);
  });
  return reshape(kernel.build("determinant"), batch);
}

}  // namespace ingot::ops
