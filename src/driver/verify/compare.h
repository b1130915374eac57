#pragma once

#include <string>
#include <string_view>

#include "ir/evaluate.h"

namespace ingot::driver {

struct Comparison {
  /// For floats, the largest difference over the largest finite magnitude that is expected; for integers, the
  /// largest difference. Infinite if the shapes differ, or a NaN or an infinity is not matched.
  double error = 0;
  double tolerance = 0;
  std::string detail;  ///< of the worst element, if they do not agree

  bool agrees() const { return error <= tolerance; }
};

/// Integers get no tolerance.
Comparison compare(const ir::Array& found, const ir::Array& expected, std::string_view dtype,
                   double tolerance);

}  // namespace ingot::driver
