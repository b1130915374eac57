// Functions of 16-bit numbers, as straight lines between the entries of a table. Numbers are held in int32.
#pragma once

#include "ops/quantized.h"

namespace ingot::ops {

/// Any function of a float32, in 512 pieces.
Unary interpolated(ir::Graph& graph, const Encoding& input, const Unary& function, const Encoding& output);

/// The logistic function and tanh, from steps of 1 / kSquashSteps to steps of 2^-15.
constexpr int kSquashSteps = 3 << 12;
Unary logistic_16(ir::Graph& graph);
Unary tanh_16(ir::Graph& graph);
/// Takes x from steps of 2^exponent to their input's.
Expr to_squash_steps(const Expr& x, int exponent);

}  // namespace ingot::ops
