// Reasoning from `Graph::facts`: what earlier checks, and the conditions of the enclosing branches,
// establish.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// Notes a condition that holds from here to the end of the region that is being built.
void assume(ir::Graph& graph, const Expr& condition);
/// An expression with the same value wherever the facts hold, and often a simpler one.
Expr given_facts(const ir::Graph& graph, const Expr& expr);
/// `x`, with its dimensions in their simplest spelling.
Tensor given_facts(const Tensor& x);
/// `x` with a shape that equals its own, though perhaps only at run time.
Tensor respelled(const Tensor& x, const Shape& shape);
/// `x`, with each dimension that is known to equal that of `model` spelled the same way.
Tensor spelled_like(const Tensor& x, const Tensor& model);

}  // namespace ingot::ops
