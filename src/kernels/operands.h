#pragma once

#include <map>

#include "kernels/kernel.h"
#include "kernels/lanes.h"

namespace ingot::kernels {

/// The tensors of one kernel as pointer parameters, and its Reads as Loads.
class Operands {
 public:
  Operands(const ir::Graph& graph, ir::TensorId output, const Addressing& addressing);

  /// Gives each Read one index, its offset from `pointer(read)`. Generators work on such Reads alone: the
  /// quotients and remainders of merged axes cancel here, before loop variables hide that they belong
  /// together.
  ir::Expr flatten(const ir::Expr& expr) const;
  ir::Expr pointer(const ir::Expr& read) const;
  static const ir::Expr& position(const ir::Expr& read) { return read.arg(0); }

  /// Reads become Loads. One that may be out of bounds is masked by `guard`, by the Selects around it, and by
  /// the validity of its lane.
  ir::Expr lower(const ir::Expr& expr, const Lanes& lanes = {},
                 const ir::Expr& guard = ir::bool_const(true)) const;
  /// Writes `value`, which is already a vector, to the element that `destination` would read.
  ir::Store store(const ir::Expr& destination, const ir::Expr& value, const Lanes& lanes,
                  const ir::Expr& guard = ir::bool_const(true)) const;

  /// Completes a kernel's arguments and parameters.
  void declare(Kernel& kernel) const;

 private:
  struct Operand {
    ir::Expr pointer;
    ir::Expr position;
    ir::Expr last;  ///< the position of the last element
  };

  const ir::Graph& graph_;
  std::vector<Argument> arguments_;
  std::map<ir::TensorId, Operand> operands_;
};

}  // namespace ingot::kernels
