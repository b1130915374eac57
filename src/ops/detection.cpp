// The candidates go into a heap, which is emptied only as far as boxes are still wanted.
#include "ops/detection.h"

#include "ops/heap.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

/// The low corner, then the high one.
using Box = std::array<Expr, 4>;

Expr intersection_over_union(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto common = [&](int k) { return max(min(a[k + 2], b[k + 2]) - max(a[k], b[k]), 0); };
  const Expr shared = common(0) * common(1);
  return select(shared > 0, shared / (area(a) + area(b) - shared), 0);
}

Tensor with_ordered_corners(const Tensor& boxes) {
  return boxes.graph().compute(boxes.shape(), [&](const Indices& i) {
    const Expr first = boxes(replaced(i, 2, i[2] % 2));
    const Expr second = boxes(replaced(i, 2, i[2] % 2 + 2));
    return select(i[2] < 2, min(first, second), max(first, second));
  });
}

}  // namespace

Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const Suppression& rule) {
  require_rank(scores, 3, "the tensor of scores");
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "the tensor of boxes");
  const Tensor corners = with_ordered_corners(boxes);
  const Tensor rows = as_rows(scores, 2);
  ir::KernelBuilder kernel(boxes.graph(), DType::I32, {rows.dim(0), rule.most});
  kernel.for_each_row([&](const Expr& row) {
    const auto box = [&](const Expr& number) {
      Box edges;
      for (int k = 0; k < 4; ++k)
        edges[k] = kernel.let("edge", corners({row / scores.dim(1), ir::cast(DType::Index, number), k}));
      return edges;
    };
    Heap candidates(kernel, sort_key(rows({row, 0})).dtype(), rows.dim(1), row);
    const Expr waiting = kernel.mutable_variable("waiting", 0);
    kernel.range("j", 0, rows.dim(1), [&](const Expr& j) {
      kernel.branch(rule.is_candidate(rows({row, j})), [&] {
        candidates.put(waiting, {~sort_key(rows({row, j})), j});
        kernel.assign(waiting, waiting + 1);
      });
    });
    candidates.arrange(waiting);

    const ir::Cells kept = kernel.output().row(row);
    const Expr count = kernel.mutable_variable("count", 0);
    kernel.repeat_while(count < rule.most, waiting, [&] {
      const Expr number = candidates.pop(waiting);
      kernel.assign(waiting, waiting - 1);
      const Box next = box(number);
      const Expr stays = kernel.mutable_variable("stays", ir::bool_const(true));
      const Expr compared = kernel.mutable_variable("compared", 0);
      kernel.repeat_while(stays, count, [&] {
        kernel.assign(stays, ~rule.suppresses(intersection_over_union(next, box(kept({compared})))));
        kernel.assign(compared, compared + 1);
      });
      kernel.store(kept, {count}, number);
      kernel.assign(count, select(stays, count + 1, count));
    });
    kernel.range("j", count, rule.most, [&](const Expr& j) { kernel.store(kept, {j}, -1); });
  });
  return from_rows(kernel.build("suppress"), scores.shape(), 2);
}

}  // namespace ingot::ops
