// Vectors. An axis is vectorised by writing its index as `first + lane` in a scalar Expr, and then turning
// all that depends on `lane` into vector operations.
#pragma once

#include <functional>
#include <vector>

#include "ir/builder.h"

namespace ingot::kernels {

/// One vector's worth of an axis.
struct Lanes {
  int count = 1;
  ir::Expr first = 0;
  ir::Expr valid = ir::bool_const(true);  ///< in terms of `lane()`; it holds for lane 0

  bool shuffles = false;  ///< whether elements that lie close together are loaded whole, not gathered

  ir::Expr lane() const { return ir::counter("lane", count); }
  ir::Expr index() const { return first + lane(); }
  /// Parts that do not depend on the lane stay scalar, and so may the whole.
  ir::Expr vectorize(const ir::Expr& scalar) const;
  ir::Expr vector(const ir::Expr& scalar) const { return ir::broadcast(vectorize(scalar), count); }
};

/// An axis, cut into panels of several vectors.
struct Panels {
  ir::Expr extent;
  int lanes = 1;
  int64_t vectors = 1;
  bool narrow_tail = true;  ///< whether the last vector may have fewer lanes, instead of masked ones

  int64_t width() const { return lanes * vectors; }
  ir::Expr count() const { return ir::ceil_div(extent, width()); }

  /// Generates `body` for one panel: once for the whole ones and, if there is a ragged one, once for that.
  void with_vectors(ir::Builder& builder, const ir::Expr& panel,
                    const std::function<void(const std::vector<Lanes>&)>& body) const;
};

}  // namespace ingot::kernels
