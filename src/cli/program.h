#pragma once

#include <string>
#include <vector>

namespace ingot::cli {

/// All that the `ingot` command does, given its arguments without its name. It takes over the process's
/// signals, prints the result or the error, and returns the exit status.
int run_program(std::vector<std::string> arguments);

}  // namespace ingot::cli
