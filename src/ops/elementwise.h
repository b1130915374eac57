// Broadcasting by NumPy's rules, and operators that work on each element alone.
#pragma once

#include "ops/common.h"
#include "ops/narrow.h"

namespace ingot::ops {

/// The shape that both broadcast to. What cannot be proved is checked at run time.
Shape broadcast_shapes(ir::Graph& graph, const Shape& a, const Shape& b);
/// Where the element at `indices` of shape `to` is found in a tensor of shape `from` that broadcasts to it.
Indices broadcast_indices(const ir::Graph& graph, const Indices& indices, const Shape& from, const Shape& to);
/// Broadcasts one way only: the result has exactly this shape.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

using Unary = std::function<Expr(const Expr&)>;
using Binary = std::function<Expr(const Expr&, const Expr&)>;
using Ternary = std::function<Expr(const Expr&, const Expr&, const Expr&)>;

Tensor map(const Tensor& x, const Unary& function);
Tensor map(const Tensor& a, const Tensor& b, const Binary& function);
Tensor map(const Tensor& a, const Tensor& b, const Tensor& c, const Ternary& function);

Tensor cast(DType to, const Tensor& x, const Narrowing& how = {});
/// A tensor of 16-bit floats or of a narrow type in one that has arithmetic, and any other as it is.
Tensor widened(const Tensor& x);
/// Adds a vector along the last axis.
Tensor add_bias(const Tensor& x, const Tensor& bias);

}  // namespace ingot::ops
