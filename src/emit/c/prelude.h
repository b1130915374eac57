// The types and small functions that generated C uses in place of libm and of undefined behaviour.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace ingot::emit::c {

/// The C type of a value. Half floats are held as their bits.
std::string_view value_type(ir::DType dtype);

/// The top of one source file. It defines only what has been asked for, since clang warns of the rest.
class Prelude {
 public:
  /// The name of a function such as "min" or "from_bits" for this type.
  std::string function(std::string_view name, ir::DType dtype);
  /// The C type of an element in memory, which may hold another type at another time.
  std::string memory_type(ir::DType dtype);
  /// Makes the file safe from -ffast-math.
  void use_floats() { uses_floats_ = true; }

  std::string text() const;

 private:
  std::set<std::string> defined_;
  bool uses_floats_ = false;
  std::string types_;
  std::string functions_;
};

}  // namespace ingot::emit::c
