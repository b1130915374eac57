#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot::passes {

/// A shape's axes, cut into digits and put in another order. Axis = the sum of its digits times their scales.
class AxisOrder {
 public:
  /// One digit for each axis, in order. `variables` are those by which Exprs refer to the axes.
  AxisOrder(ir::Indices variables, const ir::Shape& shape);

  void drop_unit_axes();
  /// Cuts each axis of which `position` takes both a quotient and a remainder.
  void split_for(const ir::Expr& position);
  /// Orders the digits as `read` walks through memory. One that it does not use stays behind its neighbour.
  void sort_like(const ir::Expr& read);
  /// Moves the digits of an axis to the end.
  void move_last(size_t axis);

  ir::Shape shape() const;
  /// The axis that each digit is part of.
  std::vector<int> axes() const;
  /// The original axes in terms of the digits, and the reverse.
  ir::Indices join(const ir::Indices& digits) const;
  ir::Indices split(const ir::Indices& axes) const;

 private:
  struct Digit {
    size_t axis;
    ir::Expr extent;
    int64_t scale;
  };

  /// Fresh variables for the digits, and `expr` in terms of them.
  std::pair<ir::Indices, ir::Expr> over_digits(const ir::Expr& expr) const;
  bool split_once(const ir::Expr& position);

  ir::Indices variables_;
  std::vector<Digit> digits_;
};

}  // namespace ingot::passes
