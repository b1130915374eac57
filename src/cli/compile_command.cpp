#include <fmt/format.h>

#include "cli/arguments.h"
#include "cli/compile_flags.h"
#include "cli/pass_names.h"
#include "driver/pipeline.h"
#include "driver/report.h"
#include "driver/table.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

std::string format_pass_times(const Progress& progress) {
  const auto times = progress.stage_times();
  double total = 0;
  for (const auto& [name, ms] : times) total += ms;
  std::vector<driver::Row> rows = {{"Pass", "Time (ms)", "Percent"}};
  const auto add = [&](const std::string& name, double ms) {
    rows.push_back({name, fmt::format("{:.1f}", ms), fmt::format("{:.1f}", 100 * ms / total)});
  };
  for (const auto& [name, ms] : times) add(name, ms);
  add("Total", total);
  return driver::format_table(rows, "<>>");
}

class CompileCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    std::vector<Flag> all = {
        {"-o,--output", &output_, "The package to write"},
        {"-f,--output-format", &output_format_, "so for native code, mlf for C; by default, from the target"},
        {"--append", &append_, "Keep the other models of an existing C archive"},
        {"--dump-code", &dump_formats_,
         fmt::format("Write OUTPUT.FORMAT for any of: {}", fmt::join(driver::dump_formats(), ", ")),
         "FORMAT,..."},
        {"--dump-offloads", &offloads_path_, "Write which back end each layer went to; - is stdout", "FILE"},
        {"--print-ir-after", &print_ir_after_,
         fmt::format("Print the IR after any of: {}", fmt::join(driver::pass_names(), ", ")), "PASS,..."},
        {"--print-ir-before", &print_ir_before_, "The same, before them", "PASS,..."},
        {"--print-pass-times", &print_pass_times_, "Print the time that each pass takes"},
        {"--json", &json_, "Describe the package as one JSON object"},
    };
    std::ranges::move(compile_flags_.flags(), std::back_inserter(all));
    return all;
  }

  std::string execute(Progress& progress) override {
    driver::CompileRequest request = compile_flags_.request();
    request.output = output_;
    request.output_format = output_format_;
    request.append = append_;
    request.offloads_path = offloads_path_;
    driver::CompileOptions& options = request.options;
    options.dump_formats = parse_names("--dump-code", dump_formats_, driver::dump_formats());
    std::vector<std::string>& notices = options.configuration.notices;
    options.print_ir_before = passes_to_print("--print-ir-before", print_ir_before_, notices);
    options.print_ir_after = passes_to_print("--print-ir-after", print_ir_after_, notices);
    std::FILE* const stream = json_ ? stderr : stdout;
    options.print_ir = [&](std::string_view title, const std::string& ir) {
      progress.print(stream, fmt::format("// IR {}\n{}\n", title, printable(ir)));
    };
    const driver::CompileResult result = driver::compile(request, progress);
    if (offloads_path_ == "-") progress.print(stream, result.offloads);
    if (print_pass_times_) progress.print(stream, format_pass_times(progress));
    return json_ ? driver::to_json(result) : "";
  }

 private:
  CompileFlags compile_flags_;
  std::filesystem::path output_ = "module.tar";
  std::string output_format_;
  std::filesystem::path offloads_path_;
  std::vector<std::string> dump_formats_;
  std::vector<std::string> print_ir_after_;
  std::vector<std::string> print_ir_before_;
  bool print_pass_times_ = false;
  bool append_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace ingot::cli
