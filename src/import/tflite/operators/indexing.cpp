// Operators whose indices are data.
#include "ops/indexing.h"

#include "import/tflite/operators.h"
#include "ops/movement.h"
#include "ops/scatter.h"
#include "ops/sorting.h"

namespace ingot::import::tflite {
namespace {

const Tensor& indices_of(const Layer& layer, int position) {
  return layer.input(position, {DType::I32, DType::I64});
}

/// The first `batch_rank` axes of the data and the indices are the same ones.
Tensor gather(const Layer& layer) {
  const auto& options = layer.options<schema::Gather>();
  const Tensor& x = layer.input();
  const Tensor indices =
      layer.input(1).dtype() == DType::I16 ? ops::cast(DType::I32, layer.input(1)) : layer.input(1);
  const int axis = ops::to_axis(options.axis(), x.rank());
  const int batch_rank = options.batch_dims() + (options.batch_dims() < 0 ? indices.rank() : 0);
  if (batch_rank == 0) return ops::gather(x, indices, axis, layer.known());
  if (batch_rank < 0 || batch_rank > std::min(axis, indices.rank()))
    refuse("it cannot have {} batch axes", options.batch_dims());
  const Shape picks = ops::tail(indices.shape(), batch_rank);
  ops::require_shape(indices, ops::join({ops::part(x.shape(), 0, batch_rank), picks}),
                     "the tensor of indices");
  const Shape flat = ops::replaced(x.shape(), axis, ir::element_count(picks));
  ops::require_valid(flat);
  const Tensor spread = x.graph().compute(flat, [&](const ir::Indices& i) {
    return indices(ops::join({ops::part(i, 0, batch_rank), ir::unflatten(i[axis], picks)}));
  });
  return ops::reshape(ops::gather_elements(x, spread, axis, layer.known()),
                      ops::join({ops::part(x.shape(), 0, axis), picks, ops::tail(x.shape(), axis + 1)}));
}

Tensor gather_nd(const Layer& layer) {
  return ops::gather_nd(layer.input(), layer.input(1), 0, layer.known());
}

/// Only the rows that are wanted are dequantised.
Tensor embedding_lookup(const Layer& layer) {
  ops::require_min_rank(layer.input(1), 1, "the table");
  ops::require_rank(layer.input(), 1, "the tensor of indices");
  const auto rows_of = [&](const Tensor& table) {
    return ops::gather(table, layer.input(), 0, layer.known());
  };
  if (!layer.is_quantized(1) || layer.output_type() != DType::F32) return rows_of(layer.input(1));
  const ops::QuantizedWeights table = layer.weights(1, layer.input(1));
  if (layer.quantization(1).axis != 0) ops::unsupported("a scale for each column");
  const Tensor rows = rows_of(table.tensor);
  const Tensor scales =
      rows.graph().constant(DType::F32, {table.scales.size()}, Bytes::own(std::vector(table.scales)));
  const Tensor own_scales = rows_of(ops::broadcast_to(scales, {table.tensor.dim(0)}));
  return rows.graph().compute(rows.shape(), [&](const ir::Indices& i) {
    // As in `real_weights`, uint8 stands for int8.
    const Expr steps = rows.dtype() == DType::U8 ? ir::cast(DType::I8, rows(i))
                                                 : ir::cast(DType::I32, rows(i)) - table.zero_point;
    return ir::cast(DType::F32, steps) * own_scales({i[0]});
  });
}

Tensor one_hot(const Layer& layer) {
  const Expr depth = layer.dimension(1);
  ops::require_same_type({layer.input(2), layer.input(3)});
  const auto value = [&](int position) { return ir::cast(layer.input(2).dtype(), layer.scalar(position)); };
  // A negative index does not count from the end.
  const Tensor indices = ops::map(indices_of(layer, 0), [&](const Expr& index) {
    return select(index < 0, ir::cast(index.dtype(), depth), index);
  });
  return ops::one_hot(indices, ops::to_axis(layer.options<schema::OneHot>().axis(), indices.rank() + 1),
                      depth, value(3), value(2));
}

Tensor reverse_sequence(const Layer& layer) {
  const auto& options = layer.options<schema::ReverseSequence>();
  const Tensor& x = layer.input();
  const ops::Axes axes = ops::to_axes({options.sequence_axis(), options.batch_axis()}, x.rank());
  return ops::reverse_sequences(x, indices_of(layer, 1), axes[0], axes[1]);
}

/// The start is moved so that the update fits.
Tensor dynamic_update_slice(const Layer& layer) {
  const Tensor& x = layer.input();
  const Tensor& update = layer.input(1, {x.dtype()});
  const Tensor& starts = indices_of(layer, 2);
  ops::require_rank(update, x.rank(), "the update");
  ops::require_shape(starts, {x.rank()}, "the start");
  Shape corner;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr room = x.dim(axis) - update.dim(axis);
    ops::require(x.graph(), room >= 0, "the update is larger than the tensor");
    const Expr start = ops::traced_element(starts, axis, layer.known());
    corner.push_back(room.is(0) ? 0
                                : ops::to_size(x.graph(), start,
                                               {0, std::min(room.bounds().max, ops::kMaxDimension)},
                                               ops::Outside::IsClamped));
    corner.back() = min(corner.back(), room);
  }
  return x.graph().compute(x.shape(), [&](const ir::Indices& i) {
    ir::Indices inside = i;
    for (int axis = 0; axis < x.rank(); ++axis) inside[axis] = i[axis] - corner[axis];
    return update.padded(inside, x(i));
  });
}

Tensor full(const Layer& layer, const Shape& shape, const Expr& value) {
  ops::require_valid(shape);
  return layer.input().graph().compute(shape, [&](const ir::Indices&) { return value; });
}

Tensor scatter_nd(const Layer& layer) {
  const Tensor& updates = layer.input(1);
  const Tensor zeros = full(layer, layer.dimensions(2), ir::int_const(updates.dtype(), 0));
  const ops::Binary add = updates.dtype() == DType::Bool ? ops::Binary(std::bit_or()) : std::plus();
  return ops::scatter_nd(zeros, layer.input(), updates, add, layer.known());
}

Tensor sparse_to_dense(const Layer& layer) {
  const Shape shape = layer.dimensions(1);
  const Tensor indices = ops::reshape(layer.input(), {-1, shape.size()});
  const Tensor& values = layer.input(2, {layer.input(3).dtype()});
  return ops::scatter_nd(full(layer, shape, ir::cast(values.dtype(), layer.scalar(3))), indices,
                         ops::broadcast_to(values, {indices.dim(0)}), {}, layer.known());
}

/// Combines the slices that have the same number in input 1. Those with a negative one go to a row that is
/// dropped.
Tensor combine_segments(const Layer& layer, ir::Op reducer, const Expr& count) {
  const Tensor& x = layer.input(0, {DType::F32, DType::I32});
  const Tensor& segments = layer.input(1, {DType::I32});
  ops::require_min_rank(x, segments.rank(), "the data");
  ops::check_indices(ops::map(segments, [](const Expr& number) { return max(number, 0); }), max(count, 1),
                     layer.known());
  const Tensor rows = ops::unsqueeze(ops::map(segments, [](const Expr& number) { return max(number, -1); }),
                                     {segments.rank()});
  Expr nothing = ir::identity_of(reducer, x.dtype());
  if (x.dtype() == DType::F32)
    nothing = clamp(nothing, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
  const Tensor start = full(layer, ops::join({{count + 1}, ops::tail(x.shape(), segments.rank())}), nothing);
  const auto combine = [&](const Expr& a, const Expr& b) { return ir::apply(reducer, {a, b}); };
  return ops::slice(ops::scatter_nd(start, rows, x, combine, layer.known()), 0, 0, count);
}

Operator unsorted_segments(ir::Op reducer) {
  return [=](const Layer& layer) { return combine_segments(layer, reducer, layer.dimension(2)); };
}

Tensor segment_sum(const Layer& layer) {
  const Tensor last = ops::gather(layer.input(1), layer.input().graph().from_elements(DType::I32, {}, {-1}),
                                  0, layer.known());
  ops::require_rank(last, 0, "a segment's number");
  return combine_segments(layer, ir::Op::Add,
                          ops::to_size(last.graph(), ops::traced_element(last, 0, layer.known()) + 1));
}

Outputs top_k(const Layer& layer) {
  const auto [values, positions] = ops::top_k(layer.input(), ops::to_axis(-1, layer.input().rank()),
                                              layer.dimension(1), ops::Order::Descending);
  return {values, ops::cast(layer.output_type(1), positions)};
}

Outputs unique(const Layer& layer) {
  ops::require_rank(layer.input(), 1, "the input");
  const ops::Distinct distinct = ops::unique(layer.input(), 0, false, layer.known());
  return {distinct.values, ops::cast(layer.output_type(1), distinct.inverse)};
}

Tensor where(const Layer& layer) {
  return ops::transpose(ops::non_zero(layer.input(), layer.known()), {1, 0});
}

}  // namespace

OperatorTable indexing_operators() {
  return {
      {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
      {"EMBEDDING_LOOKUP", embedding_lookup},
      {"GATHER", gather},
      {"GATHER_ND", gather_nd},
      {"ONE_HOT", one_hot},
      {"REVERSE_SEQUENCE", reverse_sequence},
      {"SCATTER_ND", scatter_nd},
      {"SEGMENT_SUM", segment_sum},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"TOPK_V2", top_k},
      {"UNIQUE", unique},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments(ir::Op::Max)},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments(ir::Op::Min)},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments(ir::Op::Mul)},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments(ir::Op::Add)},
      {"WHERE", where},
  };
}

}  // namespace ingot::import::tflite
