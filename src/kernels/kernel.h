#pragma once

#include <functional>
#include <vector>

#include "ir/graph.h"
#include "ir/loops.h"
#include "target/target.h"

namespace ingot::kernels {

/// Where a tensor's elements lie in its buffer, as an Expr of its axes. Kernels reach memory through this
/// alone, so a slice of a Concat or a ring of rows needs nothing more from them.
using Addressing = std::function<ir::Expr(ir::TensorId)>;

/// A pointer parameter: so many elements into the buffer of a tensor.
struct Argument {
  ir::TensorId tensor = 0;
  ir::Expr offset = 0;
};

struct Kernel {
  ir::Function function;            ///< named for its kind; layers of one shape get equal functions
  std::vector<Argument> arguments;  ///< the output first; any further parameters are symbols
  ir::Split split;
  int64_t scratch_bytes = 0;
  int64_t macs = 0;
};

/// The loops of a Compute or a Contract.
Kernel generate(const ir::Graph& graph, ir::TensorId id, const Addressing& addressing,
                const target::Target& target);

}  // namespace ingot::kernels
