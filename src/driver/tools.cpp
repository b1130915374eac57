#include "driver/tools.h"

#include <cstdlib>

#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver {

Words words_of_variable(const char* name) {
  const char* text = std::getenv(name);
  return split(text == nullptr ? "" : text, ' ');
}

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string find_tool(const Tool& tool) {
  const auto path = find_program(tool.program);
  if (!path) refuse("{} is not installed; it is in the Debian package {}", tool.program, tool.debian_package);
  return *path;
}

Words compiler_named_by(const char* variable, const Tool& usual) {
  Words compiler = words_of_variable(variable);
  if (compiler.empty()) return {find_tool(usual)};
  const auto path = find_program(compiler[0]);
  if (!path) {
    refuse("{0} names {1}, which is not installed; unset {0}, or install the Debian package {2}", variable,
           compiler[0], usual.debian_package);
  }
  compiler[0] = *path;
  return compiler;
}

Words host_compiler(const Words& arguments) {
  return compiler_named_by("CC", {"cc", "gcc"}) + arguments + words_of_variable("CFLAGS");
}

}  // namespace ingot::driver
