// The parts of the command line's syntax that CLI11 does not read.
#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "import/input_shapes.h"

namespace ingot::cli {

/// A malformed command line; the exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The one of `flags` that `given`, such as "--out", is or begins.
std::string complete_flag(const std::string& given, const std::vector<std::string>& flags);

/// Reads "name:[1,3,224,224] other:[8]". A dimension of 0 or less is left open, as -1.
import::InputShapes parse_input_shapes(std::string_view text);

/// Reads lists such as "a,b", of names from `known`.
std::set<std::string> parse_names(std::string_view flag, const std::vector<std::string>& lists,
                                  const std::vector<std::string>& known);

}  // namespace ingot::cli
