#include "cli/commands.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/arguments.h"
#include "cli/command.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

CLI::Option* add(CLI::App& app, const Flag& flag, bool* value) { return app.add_flag(flag.names, *value); }

CLI::Option* add(CLI::App& app, const Flag& flag, const FlagAction& action) {
  return app.add_option_function<std::string>(flag.names, action);
}

CLI::Option* add(CLI::App& app, const Flag& flag, int* count) {
  const auto check = [](const std::string& text) {
    return parse_integer(text).value_or(0) > 0 ? "" : "'" + text + "' is not a whole number from 1 up";
  };
  return app.add_option(flag.names, *count)
      ->type_name("N")
      ->check(check)
      ->default_str(*count > 0 ? std::to_string(*count) : "");
}

CLI::Option* add(CLI::App& app, const Flag& flag, std::string* text) {
  return add(app, flag, [text](const std::string& given) { *text = given; })->default_str(*text);
}

CLI::Option* add(CLI::App& app, const Flag& flag, std::filesystem::path* path) {
  return add(app, flag, [path](const std::string& given) { *path = given; })
      ->type_name("FILE")
      ->default_str(*path);
}

CLI::Option* add(CLI::App& app, const Flag& flag, std::vector<std::string>* values) {
  return app.add_option(flag.names, *values)->allow_extra_args(false)->take_all();
}

void add_flags(CLI::App& app, Command& command) {
  for (const Flag& flag : command.flags()) {
    CLI::Option* option = std::visit([&](const auto& value) { return add(app, flag, value); }, flag.value);
    option->description(flag.help)
        ->group(flag.help.empty() ? "" : flag.group)
        ->required(!flag.names.starts_with('-'));
    if (!flag.value_name.empty()) option->type_name(flag.value_name);
    if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
  }
}

const CLI::App* find_command(const CLI::App& app, const std::string& name) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == name) return command;
    names.push_back(command->get_name());
  }
  throw UsageError(fmt::format("unknown command '{}'; {}", name, suggestion(name, names)));
}

std::vector<std::string> long_flags(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

// Spells out abbreviated flags, which CLI11 does not match.
void complete_flags(const CLI::App& app, std::vector<std::string>& arguments) {
  const CLI::App* command = &app;
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    std::string& argument = arguments[i];
    if (argument.starts_with("--")) {
      const size_t length = std::min(argument.find('='), argument.size());
      argument.replace(0, length, complete_flag(argument.substr(0, length), long_flags(*command)));
    }
    if (argument.starts_with('-')) {
      const CLI::Option* option = command->get_option_no_throw(argument);
      if (option != nullptr && option->get_items_expected_min() > 0) ++i;  // its value may look like a flag
    } else if (command == &app) {
      command = find_command(app, argument);
    }
  }
}

}  // namespace

std::string execute(std::vector<std::string> arguments) {
  CLI::App app("Compiles trained neural networks to native code or C, and runs them.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();
  app.get_formatter()->column_width(36);
  const std::tuple<std::string, std::string, std::unique_ptr<Command>> commands[] = {
      {"compile", "Compile a model to a package", compile_command()},
      {"run", "Run, time or profile a package", run_command()},
      {"list", "List targets, executors, runtimes, operators or passes", list_command()},
  };
  for (const auto& [name, help, command] : commands) add_flags(*app.add_subcommand(name, help), *command);

  complete_flags(app, arguments);
  std::ranges::reverse(arguments);  // as CLI11 takes them
  try {
    app.parse(arguments);
  } catch (const CLI::CallForVersion&) {
    return app.version() + "\n";
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; --help shows the usage", error.what()));
  }
  for (const auto& [name, help, command] : commands) {
    if (app.got_subcommand(name)) return command->execute();
  }
  throw UsageError("a command is needed\n\n" + app.help());
}

}  // namespace ingot::cli
