#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/tune/trial.h"

namespace ingot::driver {

struct TuneRequest {
  CompileRequest compile;
  RunRequest run = {.repeat = 10, .timeout_seconds = 10};  ///< but for the package and the device
  /// One, or several remote ones that are alike, and that measure different candidates at the same time.
  std::vector<std::string> devices = {"cpu"};
  std::filesystem::path records;        ///< that are resumed, and appended to
  std::filesystem::path prior_records;  ///< may be empty
  int seconds = 60;
  int trials = 1000;
  int early_stopping = 0;  ///< 0: never
  int min_repeat_ms = 1;
  std::string tasks = "all";  ///< or numbers and ranges, as of `list_tasks`
  Runner runner = driver::run;
};

struct Task {
  std::string description;
  target::KernelConfig config;
  double untuned_us = 0;  ///< of its layers, in one inference
};

struct TuneResult {
  std::vector<Task> tasks;  ///< that the records override, with the overrides
  int threads = 0;
  int trials = 0;
  int failures = 0;
  double seconds = 0;
  double untuned_ms = 0;
  double tuned_ms = 0;
};

/// Searches the kernels' configurations, and confirms those that make the whole model faster.
TuneResult tune(const TuneRequest& request, Progress& progress);

/// The kernels of the untuned model.
std::vector<Task> list_tasks(const TuneRequest& request, Progress& progress);

std::string format_tasks(const std::vector<Task>& tasks, bool numbered);
std::string to_text(const target::KernelConfig& config);
std::string to_text(const TuneResult& result);
std::string to_json(const TuneResult& result);

}  // namespace ingot::driver
