#include "cli/commands.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/config.h"
#include "support/error.h"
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
  return app.add_option(flag.names, *values)->allow_extra_args(flag.takes_several)->take_all();
}

void add_flags(CLI::App& app, const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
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

/// What must be known of a command line before it is parsed.
struct Outline {
  std::string command;
  size_t flags_start = 0;                    ///< just after the command's name
  std::map<std::string, std::string> given;  ///< each long flag, with its last value
};

// Also spells out abbreviated flags, which CLI11 does not match.
Outline read_outline(const CLI::App& app, std::vector<std::string>& arguments) {
  Outline outline;
  const CLI::App* command = &app;
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    std::string& argument = arguments[i];
    if (!argument.starts_with('-')) {
      if (command != &app) continue;
      command = find_command(app, argument);
      outline.command = argument;
      outline.flags_start = i + 1;
      continue;
    }
    const size_t equals = std::min(argument.find('='), argument.size());
    std::string name = argument.substr(0, equals);
    std::string value = argument.substr(equals);
    if (name.starts_with("--")) name = complete_flag(name, long_flags(*command));
    argument = name + value;
    // The next word may be this flag's value, and yet look like a flag.
    const CLI::Option* option = command->get_option_no_throw(argument);
    const bool takes_next =
        option != nullptr && option->get_items_expected_min() > 0 && i + 1 < arguments.size();
    outline.given[name] = takes_next ? arguments[++i] : value.erase(0, 1);
  }
  return outline;
}

// Puts the flags of a --config file first, so that the command line's own win.
void insert_config(const CLI::App& app, const Outline& outline, std::vector<std::string>& arguments) {
  if (outline.command.empty() || !outline.given.contains("--config")) return;
  std::set<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) {
    for (const std::string& flag : long_flags(*command)) known.insert(flag);
  }
  const CLI::App* command = find_command(app, outline.command);
  auto place = arguments.begin() + static_cast<ptrdiff_t>(outline.flags_start);
  for (const auto& [flag, value] :
       read_config(outline.given.at("--config"), {known.begin(), known.end()}, outline.given)) {
    // Only commands that compile take defaults: `run` has flags of the same names, with other meanings.
    if (command->get_option_no_throw("--target") == nullptr || command->get_option_no_throw(flag) == nullptr)
      continue;
    place = arguments.insert(place, fmt::format("{}={}", flag, value)) + 1;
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
      {"inspect", "Describe a model or a package: tensors, memory and kernels", inspect_command()},
      {"verify", "Compare a compiled model with the reference evaluator", verify_command()},
      {"tune", "Search for kernels that are faster on this machine", tune_command()},
      {"list", "List targets, executors, runtimes, operators or passes", list_command()},
      {"micro", "Create, build or flash a firmware project", micro_command()},
  };
  bool is_verbose = false;
  std::string config;
  const std::vector<Flag> common = {
      {"--config", &config, "A JSON file of defaults for compiling", "FILE"},
      {"-v,--verbose", &is_verbose, "Name each stage of the work as it starts"},
  };
  add_flags(app, common);
  for (const auto& [name, help, command] : commands) {
    CLI::App& parser = *app.add_subcommand(name, help);
    add_flags(parser, command->flags());
    add_flags(parser, common);
  }

  const Outline outline = read_outline(app, arguments);
  insert_config(app, outline, arguments);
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
  Progress progress;
  if (is_verbose) progress.log_stages();
  for (const auto& [name, help, command] : commands) {
    if (name == outline.command) return command->execute(progress);
  }
  throw UsageError("a command is needed\n\n" + app.help());
}

}  // namespace ingot::cli
