#include <nlohmann/json.hpp>

#include "driver/table.h"
#include "driver/tune/records.h"
#include "driver/tune/tune.h"

namespace ingot::driver {

std::string to_text(const target::KernelConfig& config) {
  std::vector<std::string> settings;
  for (const target::Knob& knob : target::kKnobs) {
    if (config.*knob.value != target::KernelConfig::kUnset)
      settings.push_back(fmt::format("{}={}", knob.name, config.*knob.value));
  }
  return fmt::to_string(fmt::join(settings, " "));
}

std::string format_tasks(const std::vector<Task>& tasks, bool numbered) {
  std::vector<Row> rows = {{"Task", "Kernel", "Untuned (us)", "Configuration"}};
  for (const Task& task : tasks) {
    rows.push_back({std::to_string(rows.size() - 1), task.description, fmt::format("{:.1f}", task.untuned_us),
                    to_text(task.config)});
  }
  if (numbered) return format_table(rows, "><><");
  for (Row& row : rows) row.erase(row.begin());
  return format_table(rows, "<><");
}

std::string to_text(const TuneResult& result) {
  const auto count = [](int number, const char* noun) {
    return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
  };
  const std::string effort =
      fmt::format("{} in {:.0f} s at {}, of which {} failed.\n", count(result.trials, "trial"),
                  result.seconds, count(result.threads, "thread"), result.failures);
  if (result.tasks.empty())
    return fmt::format("{}Nothing was clearly faster than the untuned {:.4g} ms.\n", effort,
                       result.untuned_ms);
  return fmt::format("{}\n{}Untuned {:.4g} ms, tuned {:.4g} ms: {:.2f} times as fast.\n",
                     format_tasks(result.tasks, false), effort, result.untuned_ms, result.tuned_ms,
                     result.untuned_ms / result.tuned_ms);
}

std::string to_json(const TuneResult& result) {
  using Json = nlohmann::ordered_json;
  Json tasks = Json::array();
  for (const Task& task : result.tasks)
    tasks.push_back(
        {{"description", task.description}, {"config", task.config}, {"untuned_us", task.untuned_us}});
  const Json all = {{"untuned_ms", result.untuned_ms},
                    {"tuned_ms", result.tuned_ms},
                    {"threads", result.threads},
                    {"trials", result.trials},
                    {"failures", result.failures},
                    {"seconds", result.seconds},
                    {"tasks", tasks}};
  return all.dump() + "\n";
}

}  // namespace ingot::driver
