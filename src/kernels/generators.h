// The generators, and what they share.
#pragma once

#include "kernels/operands.h"
#include "target/tuning.h"

namespace ingot::kernels {

/// A node whose axes a generator may regroup. `destination` is the Read of the element that it defines.
struct Nest {
  ir::Node node;
  ir::Expr destination;
};

struct Context {
  const ir::Graph& graph;
  const target::Target& target;
  const Operands& operands;
  bool is_portable = false;  ///< whether it must do without the target's vectors and dot instructions
};

/// Lanes are neighbouring outputs: elementwise work, pooling, depthwise convolution.
Kernel generate_map(const Context& context, const Nest& nest, int lanes);
/// The same, for a map whose sources are contiguous along `source_axis` and not along the last.
Kernel generate_transpose(const Context& context, const Nest& nest, int lanes, size_t source_axis);
/// Lanes are neighbouring terms of one output: the sums of softmax and of norms.
Kernel generate_reduce(const Context& context, const Nest& nest, int lanes);
/// A register tile of rows by channels: convolution and matmul, once their operands are packed.
Kernel generate_contract(const Context& context, const Nest& nest);
/// A Kernel node, whose loops are written already. Its tensors are dense: see `insert_copies`.
Kernel adopt_body(const ir::Graph& graph, ir::TensorId id);
/// The same for integers in C: a few rows' terms are gathered once, and all the weights stream past them.
Kernel generate_patches(const Context& context, const Nest& nest);

enum Axis : uint8_t { Row, Batch, Channel };
/// The same Contract with three output axes, one for each role.
Nest group_by_role(const Nest& nest);

/// The reducer applied to `total` and one more summand, as an FMA where it can be. `weight` may be undefined.
ir::Expr accumulate(const ir::Node& node, const ir::Expr& total, const ir::Expr& term,
                    const ir::Expr& weight);
/// The Store of one vector of outputs, given its accumulator (if the node reduces).
ir::Store finish_outputs(const Context& context, const Nest& nest, const ir::Indices& indices,
                         const Lanes& lanes, const ir::Expr& total,
                         const ir::Expr& guard = ir::bool_const(true));
/// Whether Helium has vectors for all of its values, and its outputs lie in order along the last axis.
bool suits_helium(const Context& context, const Nest& nest);
/// The cost model's `estimate`, or what tuning has put in its place.
target::KernelConfig tuned(const Context& context, const Nest& nest, const target::KernelConfig& estimate,
                           const target::KernelConfig& limits = {});
/// How many threads a step of this length can keep busy.
int64_t useful_threads(double cycles);

}  // namespace ingot::kernels
