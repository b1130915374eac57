// Users' text and numbers as they may appear in C source.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ingot {

/// Each byte that is not a letter or digit becomes '_', as in TVM.
std::string c_sanitized(std::string_view text);

/// "/* text */", on one line of plain ASCII that nothing in `text` can end.
std::string c_comment(std::string_view text);

/// A string literal, in plain ASCII.
std::string c_string(std::string_view text);

/// A literal with exactly this finite value, of type float if `single` and else double.
std::string c_float(double value, bool single);

/// Gives out identifiers that are valid in C and C++, and that differ even when upper-cased.
class CNames {
 public:
  /// `text` sanitised, with a prefix if that is no usable identifier and a number if it is taken.
  std::string claim(std::string_view text);
  void release(const std::string& name);

 private:
  std::set<std::string> taken_;
};

}  // namespace ingot
