#pragma once

#include <cstddef>
#include <string_view>

namespace ingot::driver {

/// Reads and writes the elements of a buffer. A long double holds any value of any of the types exactly.
struct ElementType {
  std::string_view name;  ///< NumPy's
  size_t size;
  bool is_float;
  long double (*load)(const std::byte* buffer, size_t index);
  /// An integer type truncates, and stores another number for what it cannot hold.
  void (*store)(std::byte* buffer, size_t index, long double value);
  bool is_narrow = false;
};

const ElementType& element_type(std::string_view name);

}  // namespace ingot::driver
