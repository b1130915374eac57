// The three transforms of Winograd's F(outputs, taps) along one axis, derived from its interpolation points:
// 0, then 1, 2 and 1/2 with their negatives, as many as are needed, and infinity.
#pragma once

#include <vector>

#include "ir/expr.h"

namespace ingot::passes {

/// `points()` is 4, 6 or 8.
struct ToomCook {
  using Line = std::vector<ir::Expr>;

  int64_t outputs = 2;
  int64_t taps = 3;

  int64_t points() const { return outputs + taps - 1; }
  Line transform_input(const Line& inputs) const;
  Line transform_output(const Line& products) const;
  /// [point, tap]
  Line filter_matrix() const;
};

}  // namespace ingot::passes
