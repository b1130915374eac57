#include <algorithm>

#include "cli/arguments.h"
#include "cli/compile_flags.h"
#include "cli/run_flags.h"
#include "driver/remote/address.h"
#include "driver/tune/tune.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

constexpr std::array kIgnoredSwitches = {"--enable-autoscheduler", "--include-simple-tasks",
                                         "--log-estimated-latency"};
constexpr std::array kIgnoredFlags = {"--tuner",
                                      "--target-host",
                                      "--num-cores",
                                      "--cache-line-bytes",
                                      "--vector-unit-bytes",
                                      "--max-shared-memory-per-block",
                                      "--max-local-memory-per-block",
                                      "--max-threads-per-block",
                                      "--max-vthread-extent",
                                      "--warp-size"};

int parse_min_repeat_ms(const std::string& text) {
  constexpr int64_t kMostMs = 60'000;
  const int64_t ms = parse_integer(text).value_or(-1);
  if (ms < 0 || ms > kMostMs)
    throw UsageError(
        fmt::format("--min-repeat-ms takes a whole number from 0 to {}, not '{}'", kMostMs, text));
  return static_cast<int>(ms);
}

class TuneCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    std::vector<Flag> all = {
        {"-o,--output", &request_.records, "The records to write; if they exist, tuning resumes from them"},
        {"--time-budget", &request_.seconds, "Seconds to spend"},
        {"--trials", &request_.trials, "The most configurations to try, over all kernels"},
        {"--early-stopping", &request_.early_stopping, "Leave a kernel after so many trials without a gain"},
        {"--tasks", &request_.tasks, "Such as 0,2-4,7-; list prints them and stops"},
        {"--repeat", &request_.run.repeat, "Samples in a measurement"},
        {"--number", &request_.run.number, "Inferences in a sample"},
        {"--min-repeat-ms",
         [this](const std::string& text) { request_.min_repeat_ms = parse_min_repeat_ms(text); },
         "The least time of a sample; by default, 1", "N"},
        {"--json", &json_, "Print the result as one JSON object"},
        {"--parallel", &nodes_, "With --device ray: the nodes to use; by default, 1"},
    };
    for (const char* name : kIgnoredSwitches) all.push_back({name, &is_given_[name]});
    for (const char* name : kIgnoredFlags)
      all.push_back({name, [this, name](const std::string&) { is_given_[name] = true; }});
    std::ranges::move(run_flags(request_.run), std::back_inserter(all));
    std::ranges::find(all, "--timeout", &Flag::names)->help = "Seconds before a candidate counts as hung";
    *std::ranges::find(all, "--device", &Flag::names) = {
        "--device", &request_.devices,
        "cpu, ssh://[user@]host[:port] or ray; repeat it for several machines"};
    std::ranges::move(compile_flags_.flags(), std::back_inserter(all));
    return all;
  }

  std::string execute(Progress& progress) override {
    const bool lists = request_.tasks == "list";
    if (request_.records.empty() && !lists) throw UsageError("--output is required; --help shows the usage");
    request_.compile = compile_flags_.request();
    request_.prior_records = compile_flags_.tuning_records();
    const std::string device = request_.devices.front();
    if (request_.devices.size() == 1 && driver::remote::is_ray(device)) {
      request_.devices.resize(std::max(nodes_, 1), device);
    } else {
      is_given_["--parallel"] = nodes_ > 0;
    }
    std::vector<std::string> ignored;
    for (const auto& [name, is_given] : is_given_) {
      if (is_given) ignored.push_back(name);
    }
    if (!ignored.empty())
      progress.notice(
          fmt::format("ignoring {}: ingot has one search, which needs none", fmt::join(ignored, ", ")));
    if (lists) {
      const driver::TuneResult listed{.tasks = driver::list_tasks(request_, progress)};
      return json_ ? to_json(listed) : format_tasks(listed.tasks, true);
    }
    const driver::TuneResult result = driver::tune(request_, progress);
    return json_ ? to_json(result) : to_text(result);
  }

 private:
  CompileFlags compile_flags_;
  driver::TuneRequest request_;
  std::map<std::string, bool> is_given_;  ///< of TVM's flags that have no effect
  int nodes_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace ingot::cli
