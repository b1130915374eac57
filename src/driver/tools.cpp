#include "driver/tools.h"

#include <cstdlib>

#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

Words words_of_variable(const char* name) {
  const char* text = std::getenv(name);
  return split(text == nullptr ? "" : text, ' ');
}

}  // namespace

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string find_tool(const Tool& tool) {
  const auto path = find_program(tool.program);
  if (!path) refuse("{} is not installed; it is in the Debian package {}", tool.program, tool.debian_package);
  return *path;
}

Words host_compiler(const Words& arguments) {
  Words compiler = words_of_variable("CC");
  if (compiler.empty()) compiler = {find_tool({"cc", "gcc"})};
  const auto path = find_program(compiler[0]);
  if (!path) {
    refuse("CC names {}, which is not installed; unset CC, or install the Debian package gcc", compiler[0]);
  }
  compiler[0] = *path;
  return compiler + arguments + words_of_variable("CFLAGS");
}

}  // namespace ingot::driver
