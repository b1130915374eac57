// The other programs that ingot runs: C compilers and emulators.
#pragma once

#include <string>
#include <vector>

namespace ingot::driver {

using Words = std::vector<std::string>;
Words operator+(Words words, const Words& more);

struct Tool {
  std::string program;
  std::string debian_package;
};

/// Its path. Throws UserError, naming the package, if it is not installed.
std::string find_tool(const Tool& tool);

Words words_of_variable(const char* name);

/// The command that an environment variable holds, or else the usual compiler.
Words compiler_named_by(const char* variable, const Tool& usual);

/// The command that runs $CC, or else cc, on these arguments and $CFLAGS.
Words host_compiler(const Words& arguments);

}  // namespace ingot::driver
