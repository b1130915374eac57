#include "driver/tune/tasks.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ingot::driver {

std::set<std::string> layers_of_tasks(const std::string& text, const target::TunableKernels& kernels) {
  const std::vector<target::TunableKernel> tasks = in_task_order(kernels);
  const int64_t count = std::ssize(tasks);
  std::set<std::string> layers;
  for (const std::string& range : split(text, ',')) {
    const size_t dash = range.find('-');
    const auto number = [](const std::string& digits, int64_t otherwise) {
      return digits.empty() ? otherwise : parse_integer(digits).value_or(-1);
    };
    const int64_t first = number(range.substr(0, dash), 0);
    const int64_t last = dash == std::string::npos ? first : number(range.substr(dash + 1), count - 1);
    if (first < 0 || first > last || last >= count)
      refuse("--tasks has '{}', and the model's tasks are 0-{}; `--tasks list` shows them", range, count - 1);
    for (int64_t task = first; task <= last; ++task)
      layers.insert(tasks[task].layers.begin(), tasks[task].layers.end());
  }
  return layers;
}

std::vector<target::TunableKernel> in_task_order(const target::TunableKernels& kernels) {
  std::vector<target::TunableKernel> tasks;
  for (const auto& [key, kernel] : kernels) tasks.push_back(kernel);
  std::ranges::sort(tasks, {}, &target::TunableKernel::description);
  return tasks;
}

}  // namespace ingot::driver
