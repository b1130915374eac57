#include <fmt/format.h>

#include "cli/arguments.h"
#include "cli/compile_flags.h"
#include "driver/pipeline.h"
#include "driver/report.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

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
        {"--print-ir-after", &print_ir_after_,
         fmt::format("Print the IR after any of: {}", fmt::join(driver::pass_names(), ", ")), "PASS,..."},
        {"--json", &json_, "Describe the package as one JSON object"},
    };
    std::ranges::move(compile_flags_.flags(), std::back_inserter(all));
    return all;
  }

  std::string execute() override {
    driver::CompileRequest request = compile_flags_.request();
    request.output = output_;
    request.output_format = output_format_;
    request.append = append_;
    driver::CompileOptions& options = request.options;
    options.dump_formats = parse_names("--dump-code", dump_formats_, driver::dump_formats());
    options.print_ir_after = parse_names("--print-ir-after", print_ir_after_, driver::pass_names());
    Progress progress;
    options.print_ir = [&](std::string_view pass, const std::string& ir) {
      progress.print(json_ ? stderr : stdout, fmt::format("// IR after {}\n{}\n", pass, printable(ir)));
    };
    const driver::CompileResult result = driver::compile(request, progress);
    return json_ ? driver::to_json(result) : "";
  }

 private:
  CompileFlags compile_flags_;
  std::filesystem::path output_ = "module.tar";
  std::string output_format_;
  std::vector<std::string> dump_formats_;
  std::vector<std::string> print_ir_after_;
  bool append_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace ingot::cli
