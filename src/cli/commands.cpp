#include "cli/commands.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/arguments.h"
#include "driver/list.h"
#include "driver/pipeline.h"
#include "driver/report.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

CLI::Option* add_repeatable(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                            const std::string& help) {
  return command.add_option(flag, values, help)->allow_extra_args(false)->take_all();
}

CLI::Option* add_count(CLI::App& command, const std::string& flag, int& value, const std::string& help) {
  const auto check = [](const std::string& text) {
    return parse_integer(text).value_or(0) > 0 ? "" : "'" + text + "' is not a whole number from 1 up";
  };
  return command.add_option(flag, value, help)->type_name("N")->check(check);
}

class CompileCommand {
 public:
  explicit CompileCommand(CLI::App& command) {
    command.add_option("MODEL", request_.model.path, "An ONNX or TFLite model")->required();
    command.add_option("-o,--output", request_.output, "The package to write")->default_str("module.tar");
    command.add_option("--target", choices_.target,
                       "Such as 'llvm -mcpu=haswell' or 'c -mcpu=cortex-m4'; llvm alone is this machine");
    command.add_option("--input-shapes", input_shapes_,
                       "Sizes for open dimensions: \"name:[1,3,224,224] ...\"");
    command.add_option("--model-format", request_.model.format,
                       "onnx or tflite; by default, from the model's suffix");
    command.add_option("-f,--output-format", request_.output_format,
                       "so for native code, mlf for C; by default, from the target");
    command.add_option("--executor", choices_.executor, "See `ingot list executors`")->capture_default_str();
    command.add_option("--runtime", choices_.runtime,
                       "See `ingot list runtimes`; by default, from the target");
    add_repeatable(command, "--pass-config", choices_.pass_config, "See `ingot list passes`; repeatable")
        ->type_name("NAME=VALUE");
    add_repeatable(command, "--dump-code", dump_formats_,
                   fmt::format("Write OUTPUT.FORMAT for any of: {}", fmt::join(driver::dump_formats(), ", ")))
        ->type_name("FORMAT,...");
    add_repeatable(command, "--print-ir-after", print_ir_after_,
                   fmt::format("Print the IR after any of: {}", fmt::join(driver::pass_names(), ", ")))
        ->type_name("PASS,...");
    command.add_flag("--json", json_, "Describe the package as one JSON object");
    add_firmware_flags(command);
    for (const target::Kind& kind : target::registry()) {
      if (kind.category != target::Category::Pass) add_registry_flags(command, kind);
    }
  }

  std::string execute() {
    request_.model.input_shapes = parse_input_shapes(input_shapes_);
    driver::CompileOptions& options = request_.options;
    options.dump_formats = parse_names("--dump-code", dump_formats_, driver::dump_formats());
    options.print_ir_after = parse_names("--print-ir-after", print_ir_after_, driver::pass_names());
    options.configuration = target::configure(choices_);
    options.module_name = package::mlf::module_name(options.module_name);
    if (!pool_speeds_.empty())
      options.configuration.notices.emplace_back("ingot fills pools in their order, whatever their speeds");
    Progress progress;
    options.print_ir = [&](std::string_view pass, const std::string& ir) {
      progress.print(json_ ? stderr : stdout, fmt::format("// IR after {}\n{}\n", pass, printable(ir)));
    };
    const driver::CompileResult result = driver::compile(request_, progress);
    return json_ ? driver::to_json(result) : "";
  }

 private:
  void add_firmware_flags(CLI::App& command) {
    const auto listed = [](CLI::Option* option, const char* value) {
      option->type_name(value)->group("Firmware");
    };
    target::PoolRequest& pools = choices_.pools;
    listed(command.add_option("--module-name", request_.options.module_name, "The <mod> of tvmgen_<mod>_run")
               ->capture_default_str(),
           "NAME");
    listed(command.add_flag("--append", request_.append, "Keep the other models of an existing archive"), "");
    listed(command.add_option("--workspace-pools", pools.workspace, "Memories for activations, best first"),
           "POOL,...");
    listed(
        add_repeatable(command, "--workspace-pools-size-hint-bytes", pools.workspace_limits, "A hard limit"),
        "POOL:N");
    listed(add_repeatable(command, "--workspace-pools-targets", pools.targets,
                          "Optional, since there is only c"),
           "POOL:c");
    listed(command.add_option("--constant-pools", pools.constant, "Memories for weights, best first"),
           "POOL,...");
    listed(add_repeatable(command, "--constant-pools-size-hint-bytes", pools.constant_limits, "A hard limit"),
           "POOL:N");
    listed(add_repeatable(command, "--pin-tensor", pools.pins, "Put a tensor in a pool; repeatable"),
           "TENSOR:POOL");
    for (const std::string speed :
         {"clock-frequency-hz", "read-bandwidth-bytes-per-cycle", "write-bandwidth-bytes-per-cycle",
          "read-latency-cycles", "write-latency-cycles", "target-burst-bytes"}) {
      add_repeatable(command, "--workspace-pools-" + speed, pool_speeds_, "")->group("");
    }
  }

  void add_registry_flags(CLI::App& command, const target::Kind& kind) {
    for (const target::Option& option : kind.options) {
      const std::string flag = kind.flag(option);
      const auto record = [this, flag](const std::string& text) { choices_.flags[flag] = text; };
      command.add_option_function<std::string>("--" + flag, record, option.help)
          ->type_name(driver::value_syntax(option))
          ->default_str(target::to_string(option.default_value))
          ->group(fmt::format("Options of {} {}", name_of(kind.category), kind.name));
    }
  }

  driver::CompileRequest request_;
  target::Request choices_;
  std::string input_shapes_;
  std::vector<std::string> dump_formats_;
  std::vector<std::string> print_ir_after_;
  std::vector<std::string> pool_speeds_;
  bool json_ = false;
};

class RunCommand {
 public:
  explicit RunCommand(CLI::App& command) {
    command.add_option("PACKAGE", request_.package, "What `ingot compile` wrote")->required();
    command.add_option("-i,--inputs", request_.inputs, "An .npz file, keyed by the model's input names");
    command.add_option("-o,--outputs", request_.outputs, "The .npz file to write: output_0, output_1, ...");
    command.add_option("--fill-mode", fill_mode_, "For inputs that are not given")
        ->check(CLI::IsMember(fill_modes_))
        ->capture_default_str();
    add_count(command, "--print-top", top_count_, "Print the N largest elements of the first output's row 0");
    command.add_flag("--print-time", print_time_, "Time an inference, after a warm-up");
    add_count(command, "--repeat", request_.repeat, "Samples to time")->capture_default_str();
    add_count(command, "--number", request_.number, "Inferences to average in a sample")
        ->capture_default_str();
    add_count(command, "--threads", request_.threads, "By default, the cores that this process may use");
    command.add_flag("--profile", request_.profile, "Time each kernel");
    command.add_option("--device", request_.device, "cpu, or qemu for a C package")->capture_default_str();
    command.add_option("--module-name", request_.module_name, "Which model of a C package that has several");
    add_count(command, "--timeout", request_.timeout_seconds,
              "Seconds that an inference of a C package may take")
        ->capture_default_str();
    command.add_flag("--json", json_, "Print the results as one JSON object");
  }

  std::string execute() {
    request_.fill_mode = fill_modes_.at(fill_mode_);
    request_.time = print_time_ || json_;
    Progress progress;
    const driver::RunResult result = driver::run(request_, progress);
    if (json_) return driver::to_json(result, top_count_);
    std::vector<std::string> parts;
    if (result.board) parts.push_back(driver::format_usage(*result.board));
    if (request_.profile) parts.push_back(driver::format_profile(result));
    if (print_time_) parts.push_back(driver::format_times(result.times_ms));
    if (top_count_ > 0) parts.push_back(driver::format_top(result, top_count_));
    return fmt::to_string(fmt::join(parts, "\n"));
  }

 private:
  const std::map<std::string, driver::FillMode> fill_modes_ = {{"random", driver::FillMode::Random},
                                                               {"zeros", driver::FillMode::Zeros},
                                                               {"ones", driver::FillMode::Ones}};
  driver::RunRequest request_;
  std::string fill_mode_ = "random";
  int top_count_ = 0;
  bool print_time_ = false;
  bool json_ = false;
};

class ListCommand {
 public:
  explicit ListCommand(CLI::App& command) {
    command.add_option("TOPIC", topic_)->required()->check(CLI::IsMember(driver::list_topics()));
    command.add_flag("--json", json_, "Print one JSON object");
  }

  std::string execute() const { return driver::list(topic_, json_); }

 private:
  std::string topic_;
  bool json_ = false;
};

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
  CompileCommand compile(*app.add_subcommand("compile", "Compile a model to a package"));
  RunCommand run(*app.add_subcommand("run", "Run, time or profile a package"));
  ListCommand list(*app.add_subcommand("list", "List targets, executors, runtimes, operators or passes"));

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
  if (app.got_subcommand("compile")) return compile.execute();
  if (app.got_subcommand("run")) return run.execute();
  if (app.got_subcommand("list")) return list.execute();
  throw UsageError("a command is needed\n\n" + app.help());
}

}  // namespace ingot::cli
