// Operators that make tensors out of shapes and a few numbers.
#include "import/tflite/operators.h"
#include "ops/lists.h"
#include "ops/movement.h"

namespace ingot::import::tflite {
namespace {

Tensor list_of(const Layer& layer, const Shape& shape, const Shape& sizes) {
  return layer.input().graph().from_elements(layer.output_type() == DType::I64 ? DType::I64 : DType::I32,
                                             shape, sizes);
}

Tensor shape(const Layer& layer) { return list_of(layer, {layer.input().rank()}, layer.input().shape()); }
Tensor rank(const Layer& layer) { return list_of(layer, {}, {layer.input().rank()}); }

Tensor broadcast_shapes(const Layer& layer) {
  const Shape both = ops::broadcast_shapes(layer.input().graph(), layer.dimensions(0), layer.dimensions(1));
  return list_of(layer, {both.size()}, both);
}

Tensor fill(const Layer& layer) {
  return ops::broadcast_to(ops::reshape(layer.input(1), {}), layer.dimensions(0));
}

Tensor zeros_like(const Layer& layer) {
  return ops::map(layer.input(), [](const Expr& x) { return ir::int_const(x.dtype(), 0); });
}

Tensor range(const Layer& layer) {
  const Tensor& start = layer.input(0, {DType::F32, DType::I32, DType::I64});
  ops::require_same_type({start, layer.input(1), layer.input(2)});
  return ops::range(start.graph(), start.dtype(), layer.scalar(0), layer.scalar(1), layer.scalar(2));
}

/// Matrices with `diagonal` on theirs, and `others` elsewhere.
Tensor with_diagonal(const Shape& shape, const Tensor& diagonal, const ir::ElementFunction& others) {
  ops::require_valid(shape);
  return diagonal.graph().compute(shape, [&](const ir::Indices& i) {
    const ir::Indices row = ops::part(i, 0, diagonal.rank());
    return select(equal(row.back(), i.back()), diagonal(row), others(i));
  });
}

Tensor matrix_diagonal(const Layer& layer) {
  const Tensor& x = layer.input();
  ops::require_min_rank(x, 1, "the input");
  return with_diagonal(ops::join({x.shape(), {x.dim(-1)}}), x,
                       [&](const ir::Indices&) { return ir::int_const(x.dtype(), 0); });
}

Tensor matrix_set_diagonal(const Layer& layer) {
  const Tensor& x = layer.input();
  const Tensor& diagonal = layer.input(1, {x.dtype()});
  ops::require_min_rank(x, 2, "the input");
  ops::require_shape(diagonal,
                     ops::join({ops::part(x.shape(), 0, x.rank() - 2), {min(x.dim(-2), x.dim(-1))}}),
                     "the diagonal");
  return with_diagonal(x.shape(), diagonal, x);
}

}  // namespace

OperatorTable value_operators() {
  return {
      {"BROADCAST_ARGS", broadcast_shapes},
      {"FILL", fill},
      {"MATRIX_DIAG", matrix_diagonal},
      {"MATRIX_SET_DIAG", matrix_set_diagonal},
      {"RANGE", range},
      {"RANK", rank},
      {"SHAPE", shape},
      {"ZEROS_LIKE", zeros_like},
  };
}

}  // namespace ingot::import::tflite
