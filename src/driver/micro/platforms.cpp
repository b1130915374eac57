#include "driver/micro/platforms.h"

#include <algorithm>

#include "driver/run_firmware.h"
#include "driver/toolchain.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"
#include "target/configuration.h"

namespace ingot::driver::micro {
namespace {

std::vector<Option> with_common_options(std::vector<Option> options) {
  // The last two choices are TVM's names for the second.
  options.insert(options.begin(),
                 {{.name = "project_type",
                   .help = "Whether the firmware serves `ingot run`, or runs on its own",
                   .usual = "host_driven",
                   .choices = {"host_driven", "standalone", "aot_standalone_demo", "example_project"},
                   .shapes_files = true},
                  {"port", "The board's serial port, such as /dev/ttyACM0"},
                  {.name = "baud", .help = "The speed of that port", .usual = "115200", .is_count = true}});
  return options;
}

std::string required(const Project& project, const std::string& name) {
  std::string value = option(project, name);
  if (value.empty()) refuse("the {0} is not known; give --project-option {0}=...", name);
  return value;
}

std::string main_source(const Project& project) {
  const bool serves = option(project, "project_type") == "host_driven";
  return template_files().at(serves ? "common/host_driven.c" : "common/standalone.c");
}

std::string build_folder(const Project& project) { return project.folder / "build"; }
std::string as_line(const Words& words) { return fmt::to_string(fmt::join(words, " ")); }

/// The option holds a path, which may have spaces, or else a command such as "python3 -m west".
Words tool_named_by(const Project& project, const std::string& name, std::string_view source) {
  const std::string text = required(project, name);
  Words command = find_program(text) ? Words{text} : split(text, ' ');
  const auto path = command.empty() ? std::nullopt : find_program(command[0]);
  if (!path) refuse("{} is not installed; get it {}, or give --project-option {}=PATH", text, source, name);
  command[0] = *path;
  return command;
}

class Host : public Platform {
 public:
  std::vector<Option> options() const override { return with_common_options({}); }

  Options complete(const Project& project, Files& files) const override {
    files["src/main.c"] = main_source(project);
    files["models/CMakeLists.txt"] = template_files().at("common/models.cmake");
    return {};
  }

  std::vector<Words> build(const Project& project, bool from_scratch) const override {
    const std::string cmake = find_tool({"cmake", "cmake"});
    const Words configure = {cmake, "-S", project.folder, "-B", build_folder(project)};
    const Words make = {cmake, "--build", build_folder(project)};
    if (from_scratch) return {configure + Words{"--fresh"}, make + Words{"--clean-first"}};
    return {configure, make};
  }

  void check_tools(const Project& project) const override {
    check_compiler(project);
    if (words_of_variable("CMAKE_GENERATOR").empty()) find_tool({"make", "make"});
  }

  Words simulator(const Project& project) const override { return {build_folder(project) + "/firmware"}; }

 private:
  virtual void check_compiler(const Project& /*project*/) const { host_compiler({}); }
};

class BareMetal : public Host {
 public:
  Options complete(const Project& project, Files& files) const override {
    Host::complete(project, files);
    const Board board = board_of(project);
    const Files harness = harness_files();
    for (const std::string name : {"board.c", "board.h", "memory.c", "firmware.ld"})
      files["board/" + name] = harness.at(name);
    files["board/start_up.S"] = harness.at(board.start_up);
    files["board/board.ld"] = board.memory;
    return {{"BOARD", board.name},
            {"COMPILER", board.compiler.program},
            {"COMPILER_PACKAGE", board.compiler.debian_package},
            {"COMPILER_FLAGS", as_line(board.compiler_flags)},
            {"LINKER_FLAGS", as_line(board.linker_flags)},
            {"EMULATOR", as_line(Words{board.emulator.program} + emulator_arguments(board))}};
  }

  Words simulator(const Project& project) const override {
    const Board board = board_of(project);
    return Words{find_tool(board.emulator)} + emulator_arguments(board) + Words{"build/firmware.elf"};
  }

 private:
  static Board board_of(const Project& project) {
    return board_for(target::configure({.target = project.target}).target);
  }

  void check_compiler(const Project& project) const override { find_tool(board_of(project).compiler); }
};

class Zephyr : public Platform {
 public:
  std::vector<Option> options() const override {
    return with_common_options({{"board", "Zephyr's name for the board, such as qemu_x86"},
                                {"zephyr_base", "Zephyr's folder, for a project outside a west workspace"},
                                {"west_cmd", "The command that runs west", "west"},
                                {"serial_number", "Which debug probe flashes the board"},
                                {.name = "config_main_stack_size",
                                 .help = "Bytes of stack",
                                 .usual = "4096",
                                 .is_count = true,
                                 .shapes_files = true}});
  }

  std::string server_folder() const override { return "sample/src/"; }

  Options complete(const Project& project, Files& files) const override {
    files["sample/src/main.c"] = main_source(project);
    return {{"STACK_BYTES", option(project, "config_main_stack_size")}};
  }

  std::vector<Words> build(const Project& project, bool from_scratch) const override {
    return {west(project) + Words{"build", "--board", required(project, "board"), "--build-dir", "build",
                                  from_scratch ? "--pristine=always" : "--pristine=auto", "sample"}};
  }

  Words simulator(const Project& project) const override {
    const std::string board = option(project, "board");
    // Arm's MPS boards are real too, but then they have a port.
    const bool is_emulated =
        board.starts_with("qemu_") || (board.starts_with("mps") && option(project, "port").empty());
    return is_emulated ? west(project) + Words{"build", "--build-dir", "build", "--target", "run"} : Words{};
  }

  Words flash(const Project& project) const override {
    const std::string probe = option(project, "serial_number");
    return west(project) + Words{"flash", "--build-dir", "build"} +
           (probe.empty() ? Words{} : Words{"--dev-id", probe});
  }

 private:
  static Words west(const Project& project) {
    Words command =
        tool_named_by(project, "west_cmd",
                      "and Zephyr as https://docs.zephyrproject.org/latest/develop/getting_started says");
    const std::string base = option(project, "zephyr_base");
    if (base.empty()) return command;
    return Words{"/usr/bin/env", "ZEPHYR_BASE=" + std::filesystem::absolute(base).string()} + command;
  }
};

class Arduino : public Platform {
 public:
  std::vector<Option> options() const override {
    std::vector<Option> all =
        with_common_options({{"board", "A fully qualified board name, or one of TVM's, such as nano33ble"},
                             {"arduino_cli_cmd", "The command that runs arduino-cli", "arduino-cli"}});
    for (Option& entry : all) entry.shapes_files = entry.name == "baud";  // the library has both examples
    return all;
  }

  std::string models_folder() const override { return "src/"; }

  Options complete(const Project& project, Files& /*files*/) const override {
    return {{"BAUD", option(project, "baud")}};
  }

  std::vector<Words> build(const Project& project, bool from_scratch) const override {
    return {command(project, "compile") +
            Words{"--library", project.folder, "--output-dir", build_folder(project)} +
            (from_scratch ? Words{"--clean"} : Words{})};
  }

  Words simulator(const Project& /*project*/) const override { return {}; }

  Words flash(const Project& project) const override {
    return command(project, "upload") +
           Words{"--port", required(project, "port"), "--input-dir", build_folder(project)};
  }

 private:
  static std::string qualified_board(const Project& project) {
    static const Options boards_of_tvm = {
        {"due", "arduino:sam:arduino_due_x_dbg"},
        {"feathers2", "esp32:esp32:um_feathers2"},
        {"metrom4", "adafruit:samd:adafruit_metro_m4"},
        {"nano33ble", "arduino:mbed_nano:nano33ble"},
        {"portentah7", "arduino:mbed_portenta:envie_m7"},
        {"pybadge", "adafruit:samd:adafruit_pybadge_m4"},
        {"rpipico", "rp2040:rp2040:rpipico"},
        {"spresense", "SPRESENSE:spresense:spresense"},
        {"teensy40", "teensy:avr:teensy40"},
        {"teensy41", "teensy:avr:teensy41"},
        {"wioterminal", "Seeeduino:samd:seeed_wio_terminal"},
    };
    const std::string board = required(project, "board");
    return boards_of_tvm.contains(board) ? boards_of_tvm.at(board) : board;
  }

  static Words command(const Project& project, const std::string& action) {
    const bool serves = option(project, "project_type") == "host_driven";
    return tool_named_by(project, "arduino_cli_cmd", "from https://arduino.github.io/arduino-cli") +
           Words{action, serves ? "examples/Serve" : "examples/Infer", "--fqbn", qualified_board(project)};
  }
};

}  // namespace

const Platform& find_platform(const std::string& name) {
  static const Host host;
  static const BareMetal bare_metal;
  static const Zephyr zephyr;
  static const Arduino arduino;
  const std::map<std::string, const Platform*> platforms = {
      {"host", &host}, {"cmake", &bare_metal}, {"zephyr", &zephyr}, {"arduino", &arduino}};
  if (platforms.contains(name)) return *platforms.at(name);
  Words known;
  for (const auto& entry : platforms) known.push_back(entry.first);
  refuse("ingot has no platform '{}'; {}", name, suggestion(name, known));
}

std::string option(const Project& project, const std::string& name) {
  if (project.options.contains(name)) return project.options.at(name);
  const std::vector<Option> options = find_platform(project.platform).options();
  const auto found = std::ranges::find(options, name, &Option::name);
  INGOT_CHECK(found != options.end());
  return found->usual;
}

}  // namespace ingot::driver::micro
