#pragma once

#include <string>
#include <vector>

namespace ingot::cli {

/// Carries out a command line, given without the program's name, and returns what belongs on stdout. Throws
/// UsageError or UserError.
std::string execute(std::vector<std::string> arguments);

}  // namespace ingot::cli
