#include "ops/elementwise.h"

#include <algorithm>

#include "ops/facts.h"

namespace ingot::ops {
namespace {

Expr unless_one(const Expr& a, const Expr& b) { return select(equal(a, 1), b, a); }

/// Whether `size` is that of a table of positions, sliced to the length of a sequence.
bool is_cut_to(const Expr& size, const Expr& length) {
  return size.op() == ir::Op::Min && std::ranges::count(size.args(), length) > 0;
}

/// Whether broadcasting `a` with `b` gives `a`, by the way that one was made from the other.
bool absorbs(const Expr& a, const Expr& b) {
  if (a == b || b.is(1) || (a.is_const() && !a.is(1))) return true;
  if (is_cut_to(b, a)) return true;
  return a.op() == ir::Op::Select && a == unless_one(a.arg(2), a.arg(1)) &&
         ((!a.arg(1).is_const() && absorbs(a.arg(1), b)) || (!a.arg(2).is_const() && absorbs(a.arg(2), b)));
}

bool is_never_one(const ir::Graph& graph, const Expr& size) {
  return given_facts(graph, equal(size, 1)).is(0) || (size % 2).is(0);  // an upsampled size is even
}

Expr broadcast_dimensions(const ir::Graph& graph, const Expr& a, const Expr& b) {
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  if (is_never_one(graph, a)) return a;
  return is_never_one(graph, b) ? b : unless_one(a, b);
}

/// The condition for `size` to broadcast to `target`, as an equality or a bound wherever it can be one.
Expr fits(const ir::Graph& graph, const Expr& size, const Expr& target) {
  if (is_cut_to(size, target)) {
    const Expr& table = size.arg(size.arg(0) == target ? 1 : 0);
    if (is_never_one(graph, table)) return target <= table;
  }
  return is_never_one(graph, size) ? equal(size, target) : equal(size, target) | equal(size, 1);
}

void require_broadcast(ir::Graph& graph, const Shape& from, const Shape& to, const Shape& other) {
  const auto complaint = [&] {
    return fmt::format("shape {} cannot be broadcast against {}", ir::to_string(from), ir::to_string(other));
  };
  if (from.size() > to.size()) refuse("{}", complaint());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const Expr& target = to[to.size() - from.size() + axis];
    if (from[axis] == target || from[axis].is(1)) continue;
    require(graph, fits(graph, from[axis], target), complaint());
  }
}

Expr element(const Tensor& x, const Indices& indices, const Shape& shape) {
  return x(broadcast_indices(x.graph(), indices, x.shape(), shape));
}

}  // namespace

Shape broadcast_shapes(ir::Graph& graph, const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const Expr left = back <= a.size() ? a[a.size() - back] : 1;
    const Expr right = back <= b.size() ? b[b.size() - back] : 1;
    shape[shape.size() - back] =
        broadcast_dimensions(graph, given_facts(graph, left), given_facts(graph, right));
  }
  require_valid(shape);
  require_broadcast(graph, a, shape, b);
  require_broadcast(graph, b, shape, a);
  return shape;
}

Indices broadcast_indices(const ir::Graph& graph, const Indices& indices, const Shape& from,
                          const Shape& to) {
  Indices result;
  for (size_t axis = to.size() - from.size(); const Expr& size : from) {
    const bool is_whole = size == to[axis] || given_facts(graph, equal(size, to[axis])).is(1);
    result.push_back(is_whole ? indices[axis] : indices[axis] * clamp(size - 1, 0, 1));
    ++axis;
  }
  return result;
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require_valid(shape);
  require_broadcast(x.graph(), x.shape(), shape, shape);
  return x.graph().compute(shape, [&](const Indices& i) { return element(x, i, shape); });
}

Tensor map(const Tensor& x, const Unary& function) {
  return x.graph().compute(x.shape(), [&](const Indices& i) { return function(x(i)); });
}

Tensor map(const Tensor& a, const Tensor& b, const Binary& function) {
  const Shape shape = broadcast_shapes(a.graph(), a.shape(), b.shape());
  return a.graph().compute(
      shape, [&](const Indices& i) { return function(element(a, i, shape), element(b, i, shape)); });
}

Tensor map(const Tensor& a, const Tensor& b, const Tensor& c, const Ternary& function) {
  ir::Graph& graph = a.graph();
  const Shape shape = broadcast_shapes(graph, broadcast_shapes(graph, a.shape(), b.shape()), c.shape());
  return graph.compute(shape, [&](const Indices& i) {
    return function(element(a, i, shape), element(b, i, shape), element(c, i, shape));
  });
}

Tensor cast(DType to, const Tensor& x, const Narrowing& how) {
  if (x.dtype() == to) return x;
  if (to == DType::Bool) return map(widened(x), [](const Expr& value) { return not_equal(value, 0); });
  return map(x, [&](const Expr& value) {
    return is_narrow(to) ? encode(to, value, how) : ir::cast(to, decode(value));
  });
}

Tensor widened(const Tensor& x) {
  if (is_narrow(x.dtype())) return map(x, decode);
  if (!is_half(x.dtype())) return x;
  return map(x, [](const Expr& value) { return ir::cast(DType::F32, value); });
}

Tensor add_bias(const Tensor& x, const Tensor& bias) {
  require_same_type({x, bias});
  require_shape(bias, {x.dim(-1)}, "the bias");
  return x.graph().compute(x.shape(), [&](const Indices& i) { return x(i) + bias({i.back()}); });
}

}  // namespace ingot::ops
