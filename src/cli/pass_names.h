// Lists of passes, by ingot's names or TVM's. A pass that only TVM has adds a notice; an unknown name is a
// UsageError.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

std::set<std::string> passes_to_print(std::string_view flag, const std::vector<std::string>& lists,
                                      std::vector<std::string>& notices);

/// Those of --disabled-pass, and those above `opt_level`.
std::set<std::string> passes_to_disable(const std::vector<std::string>& lists, int opt_level,
                                        std::vector<std::string>& notices);

}  // namespace ingot::cli
