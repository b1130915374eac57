// Scales, zero points and biases: Exprs over a node's axes, whose values are often known at compile time.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot::passes {

class Coefficients {
 public:
  explicit Coefficients(ir::Graph& graph);

  /// The same value, read from behind any views, so that it names only the axes along which it varies.
  ir::Expr exposed(const ir::Expr& value) const;
  bool is_constant(ir::TensorId tensor) const;
  /// Whether all its values can be computed now.
  bool is_known(const ir::Expr& value) const;
  /// A known value as a literal if it is the same everywhere, and else as one Read. Others stay as they are.
  ir::Expr settled(const ir::Expr& value) const;
  /// A settled value with a function applied to each of its literals.
  ir::Expr mapped(const ir::Expr& value, ir::DType to,
                  const std::function<ir::Expr(const ir::Expr&)>& function) const;
  /// The largest magnitude of a known float; infinity if one is NaN.
  double largest(const ir::Expr& value) const;
  /// Whether a known condition is true everywhere.
  bool always(const ir::Expr& condition) const { return settled(condition).is(1); }

 private:
  ir::Graph& graph_;
  std::vector<bool> constant_;  ///< of the nodes that there were at first
};

}  // namespace ingot::passes
