#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/arguments.h"
#include "cli/compile_flags.h"
#include "cli/run_flags.h"
#include "driver/verify/verify.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

double parse_tolerance(const std::string& text) {
  double value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || !std::isfinite(value) || value < 0) {
    throw UsageError(fmt::format("--tolerance takes a number from 0 up, such as 1e-3, not '{}'", text));
  }
  return value;
}

class VerifyCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    std::vector<Flag> all = {
        {"--tolerance", [this](const std::string& text) { request_.tolerance = parse_tolerance(text); },
         "For floats, as a share of a tensor's largest magnitude; by default 1e-4, or 2e-2 with 16-bit "
         "floats",
         "X"},
        {"--json", &json_, "Print each output's and each layer's error, as one JSON object"},
    };
    std::ranges::move(run_flags(request_.run), std::back_inserter(all));
    std::ranges::move(compile_flags_.flags(), std::back_inserter(all));
    return all;
  }

  std::string execute(Progress& progress) override {
    request_.compile = compile_flags_.request();
    const driver::Verdict verdict = driver::verify(request_, progress);
    std::string report = json_ ? to_json(verdict) : to_text(verdict);
    if (!verdict.first_difference) return report;
    progress.print(stdout, report);
    refuse("{}: {}", request_.compile.model.path.string(),
           explain_difference(*verdict.first_difference, verdict.needs_earlier_layers));
  }

 private:
  CompileFlags compile_flags_;
  driver::VerifyRequest request_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace ingot::cli
