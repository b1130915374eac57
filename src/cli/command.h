// A command is a table of flags and an action. Only commands.cpp includes the parser, which is slow to
// compile.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "support/progress.h"

namespace ingot::cli {

using FlagAction = std::function<void(const std::string&)>;

struct Flag {
  std::string names;  ///< "-o,--output", or "MODEL" for an argument that is required
  /// Where the value goes. A bool takes no value, an int is a count from 1 up, and a vector takes one value
  /// each time that the flag is given. What it holds at first is shown as the default.
  std::variant<bool*, int*, std::string*, std::filesystem::path*, std::vector<std::string>*, FlagAction>
      value;
  std::string help;  ///< empty: --help leaves the flag out
  std::string value_name;
  std::vector<std::string> choices;
  std::string group = "Options";
  bool takes_several = false;  ///< whether a vector takes all the words that follow the flag
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Flag> flags() = 0;
  /// Called once the flags are filled in. Returns what belongs on stdout.
  virtual std::string execute(Progress& progress) = 0;
};

std::unique_ptr<Command> compile_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> list_command();
std::unique_ptr<Command> micro_command();

}  // namespace ingot::cli
