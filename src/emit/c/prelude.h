// The types and small functions that generated C uses in place of libm and of undefined behaviour.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "ir/type.h"
#include "target/target.h"

namespace ingot::emit::c {

/// The C type of a value. Half floats are held as their bits.
std::string_view value_type(ir::DType dtype);

/// The top of one source file. It defines only what has been asked for.
class Prelude {
 public:
  explicit Prelude(const target::Target& target) : target_(target) {}

  const target::Target& target() const { return target_; }
  /// A macro that is defined if the compiler and its flags give the target's own instructions.
  std::string_view core_macro();
  /// The name of a function such as "min" or "from_bits" for this type.
  std::string function(std::string_view name, ir::DType dtype);
  /// The C type of an element in memory, which may hold another type at another time.
  std::string memory_type(ir::DType dtype);
  /// Makes the file safe from -ffast-math.
  void use_floats() { uses_floats_ = true; }

  std::string text() const;

 private:
  std::string core_text() const;

  const target::Target& target_;
  bool uses_core_ = false;
  std::set<std::string> defined_;
  bool uses_floats_ = false;
  std::string types_;
  std::string functions_;
  std::string core_functions_;
};

}  // namespace ingot::emit::c
