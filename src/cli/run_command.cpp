#include <fmt/format.h>

#include <algorithm>

#include "cli/arguments.h"
#include "cli/run_flags.h"
#include "driver/micro/micro.h"
#include "driver/report.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

class RunCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    std::vector<Flag> all = {
        {"PACKAGE", &request_.package, "What `ingot compile` wrote; for --device micro, a project"},
        {"-o,--outputs", &request_.outputs, "The .npz file to write: output_0, output_1, ..."},
        {"--print-top", &top_count_, "Print the N largest elements of the first output's row 0"},
        {"--print-time", &print_time_, "Time an inference, after a warm-up"},
        {"--repeat", &request_.repeat, "Samples to time"},
        {"--number", &request_.number, "Inferences to average in a sample"},
        {"--profile", &request_.profile, "Time each kernel"},
        {"--trace", &request_.trace, "Write the kernel calls of one inference as a Chrome trace"},
        {"--input-shapes", &input_shapes_, "Of inputs that are filled: \"name:[1,128] ...\""},
        {"--module-name", &request_.module_name, "Which model of a C package that has several"},
        {"--json", &json_, "Print the results as one JSON object"},
        {"--end-to-end", &end_to_end_},
        {"--project-option",
         &request_.project_options,
         "For --device micro",
         "NAME=VALUE",
         {},
         "Options",
         true},
        {"--list-options", &lists_options_, "Print a firmware project's options"},
    };
    std::ranges::move(run_flags(request_), std::back_inserter(all));
    return all;
  }

  std::string execute(Progress& progress) override {
    if (lists_options_) return driver::micro::list_options({.folder = request_.package});
    if (request_.device != "micro" && !request_.project_options.empty())
      refuse("--project-option is for a firmware project, with --device micro");
    if (end_to_end_) progress.notice("--end-to-end changes nothing: a CPU has no transfers to time");
    request_.time = print_time_ || json_;
    request_.input_shapes = parse_input_shapes(input_shapes_);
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
  std::string input_shapes_;
  driver::RunRequest request_;
  int top_count_ = 0;
  bool print_time_ = false;
  bool lists_options_ = false;
  bool end_to_end_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace ingot::cli
