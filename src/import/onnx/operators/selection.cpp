// Operators that choose elements by their values, or place them by indices.
#include "import/onnx/operators.h"
#include "ops/detection.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/scalar.h"
#include "ops/scatter.h"
#include "ops/sorting.h"

namespace ingot::import::onnx {
namespace {

Outputs top_k(Node& node) {
  node.ignore("sorted");  // any order will do, and so does this one
  const Tensor x = node.number(0);
  const int axis = node.axis(x.rank(), -1);
  const Shape count = node.opset() < 10
                          ? Shape{node.integer("k")}
                          : node.dimensions(1, {0, std::min(x.dim(axis).bounds().max, ops::kMaxDimension)});
  if (count.size() != 1) refuse("it needs one count, but has {}", count.size());
  const auto [values, positions] = ops::top_k(
      x, axis, count[0], node.flag("largest", true) ? ops::Order::Descending : ops::Order::Ascending);
  return {values, ops::cast(DType::I64, positions)};
}

Outputs unique(Node& node) {
  const Tensor x = node.has("axis") ? node.operand(0) : ops::reshape(node.operand(0), {-1});
  const auto [values, firsts, inverse, counts] =
      ops::unique(x, node.axis(x.rank(), 0), node.flag("sorted", true), node.known());
  return {ops::cast(node.input(0).dtype(), values), ops::cast(DType::I64, firsts),
          ops::cast(DType::I64, inverse), ops::cast(DType::I64, counts)};
}

/// From a centre and two sides.
Tensor to_corners(const Tensor& boxes) {
  ops::require_shape(boxes, {boxes.dim(0), boxes.dim(1), 4}, "the tensor of boxes");
  return boxes.graph().compute(boxes.shape(), [&](const Indices& i) {
    const Expr half = boxes(ops::replaced(i, 2, i[2] % 2 + 2)) / 2;
    return boxes(ops::replaced(i, 2, i[2] % 2)) + select(i[2] < 2, -half, half);
  });
}

Tensor non_max_suppression(Node& node) {
  ir::Graph& graph = node.graph();
  const Tensor boxes = node.real(0);
  const Tensor scores = node.real(1);
  ops::require_rank(boxes, 3, "the tensor of boxes");
  const ir::Interval allowed = {0, std::min(boxes.dim(1).bounds().max, ops::kMaxDimension)};
  const Expr limit =
      node.has_input(2) ? ops::to_size(graph, node.traced_scalar(2), allowed, ops::Outside::IsClamped) : 0;
  const Expr most_overlap = ir::cast(boxes.dtype(), node.has_input(3) ? node.scalar(3) : 0);
  const Expr least_score = node.has_input(4) ? ir::cast(scores.dtype(), node.scalar(4)) : Expr();
  const Tensor kept = ops::suppress_overlaps(
      node.flag("center_point_box") ? to_corners(boxes) : boxes, scores,
      {min(limit, boxes.dim(1)),
       [&](const Expr& score) { return least_score.defined() ? score > least_score : ir::bool_const(true); },
       [&](const Expr& overlap) { return overlap > most_overlap; }});

  const Tensor list = ops::reshape(kept, {ir::element_count(kept.shape())});
  const Tensor places =
      ops::positions_of_true(ops::map(list, [](const Expr& box) { return box >= 0; }), node.known());
  return graph.compute({places.dim(0), 3}, [&](const Indices& i) {
    const Expr place = ops::clamped_index(places({i[0]}), list.dim(0));
    const Expr row = place / max(kept.dim(2), 1);
    const Expr owner = select(i[1] < 1, row / kept.dim(1), row % kept.dim(1));
    return select(i[1] < 2, ir::cast(DType::I64, owner), ir::cast(DType::I64, list({place})));
  });
}

using Scatter = std::function<Tensor(const Tensor& x, const Tensor& updates, const ops::Binary& combine)>;

Tensor scatter_mean(const Tensor& x, const Tensor& updates, const Scatter& scatter) {
  const DType wide = is_float(x.dtype()) || x.dtype() == DType::U64 ? x.dtype() : DType::I64;
  const auto ones = [&](const Tensor& like) {
    return ops::map(like, [&](const Expr&) { return ir::int_const(wide, 1); });
  };
  const Tensor sums = scatter(ops::cast(wide, x), ops::cast(wide, updates), std::plus());
  return ops::map(
      sums, scatter(ones(x), ones(updates), std::plus()), [&](const Expr& sum, const Expr& count) {
        return ir::cast(x.dtype(), (is_float(wide) ? sum : sum - ops::floored_remainder(sum, count)) / count);
      });
}

Tensor scatter_with_reduction(Node& node, const Scatter& scatter) {
  using ir::Op;
  ops::require_same_type({node.input(0), node.input(2)});
  if (node.text("reduction", "none") == "none") return scatter(node.input(0), node.input(2), {});
  if (node.text("reduction") == "mean") return scatter_mean(node.number(0), node.number(2), scatter);
  const bool is_logical = node.input(0).dtype() == DType::Bool;
  const Op reducer = node.choice<Op>("reduction", {{"add", is_logical ? Op::Or : Op::Add},
                                                   {"mul", is_logical ? Op::And : Op::Mul},
                                                   {"max", is_logical ? Op::Or : Op::Max},
                                                   {"min", is_logical ? Op::And : Op::Min}});
  return scatter(node.operand(0), node.operand(2),
                 [&](const Expr& a, const Expr& b) { return ir::apply(reducer, {a, b}); });
}

Tensor scatter_elements(Node& node) {
  return scatter_with_reduction(node, [&](const Tensor& x, const Tensor& updates,
                                          const ops::Binary& combine) {
    return ops::scatter_elements(x, node.input(1), updates, node.axis(x.rank(), 0), combine, node.known());
  });
}

Tensor scatter_nd(Node& node) {
  return scatter_with_reduction(node,
                                [&](const Tensor& x, const Tensor& updates, const ops::Binary& combine) {
                                  return ops::scatter_nd(x, node.input(1), updates, combine, node.known());
                                });
}

/// A list with an entry for each place along an axis, which the run checks to be from 0 to `most`.
Tensor bounded_list(Node& node, int position, const Expr& length, const Expr& most) {
  const Tensor list = ops::cast(DType::I64, node.whole(position));
  ops::require_shape(list, {length}, fmt::format("input {}", position));
  const auto is_allowed = [&](const Indices&, const Indices& r) {
    return (list(r) >= 0) & (list(r) <= ir::cast(DType::I64, most));
  };
  ops::check_at_run_time(node.graph().reduce({}, ir::Op::And, {length}, is_allowed),
                         fmt::format("an entry of input {} is not from 0 to {}", position, to_string(most)));
  return list;
}

Tensor tensor_scatter(Node& node) {
  const Tensor cache = node.input(0);
  const Tensor update = node.input(1);
  const int axis = node.axis(cache.rank(), -2);
  if (axis == 0) refuse("the sequence cannot lie along the axis of the batch");
  ops::require_same_type({cache, update});
  ops::require_rank(update, cache.rank(), "the update");
  const Expr& size = cache.dim(axis);
  const Expr& length = update.dim(axis);
  ops::require_shape(update, ops::replaced(cache.shape(), axis, length), "the update");
  ops::require(node.graph(), length <= size, "the update is longer than the cache");
  const bool wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  const Tensor starts = node.has_input(2)
                            ? bounded_list(node, 2, cache.dim(0), wraps ? ops::kMaxDimension : size - length)
                            : Tensor();
  if (length.is(0)) return cache;
  return node.graph().compute(cache.shape(), [&](const Indices& i) {
    const Expr start = starts.defined() ? ops::clamped_index(starts({i[0]}), ops::kMaxDimension) % size : 0;
    const Expr offset = select(i[axis] < start, i[axis] - start + size, i[axis] - start);
    const Expr fresh = update(ops::replaced(i, axis, clamp(offset, 0, length - 1)));
    return select(length > 0, select(offset < length, fresh, cache(i)), cache(i));
  });
}

Tensor reverse_sequence(Node& node) {
  const Tensor x = node.input(0);
  const ops::Axes axes =
      ops::to_axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
  return ops::reverse_sequences(x, node.whole(1), axes[1], axes[0]);
}

}  // namespace

OperatorTable selection_operators() {
  return {
      {"TopK", top_k},
      {"Unique", unique},
      {"NonMaxSuppression", non_max_suppression},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", {scatter_nd, "the length of an index must be fixed"}},
      {"TensorScatter", tensor_scatter},
      {"ReverseSequence", reverse_sequence},
  };
}

}  // namespace ingot::import::onnx
