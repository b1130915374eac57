#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/inputs.h"
#include "ingot/runtime.h"
#include "support/npz.h"

namespace ingot::driver {

struct RunRequest {
  std::filesystem::path package;
  std::string device = "cpu";
  std::filesystem::path inputs;   ///< may be empty
  std::filesystem::path outputs;  ///< may be empty; gets ".npz" appended if it lacks it
  FillMode fill_mode = FillMode::Random;
  int threads = runtime::available_cores();
  bool time = false;
  bool profile = false;
  int repeat = 1;  ///< samples
  int number = 1;  ///< inferences in each sample
};

struct RunResult {
  runtime::Manifest manifest;
  int threads = 0;
  std::vector<Array> outputs;    ///< of the first inference: output_0, output_1, ...
  double load_ms = 0;            ///< from opening the package to the end of the first inference
  std::vector<double> times_ms;  ///< of one inference, for each sample
  std::vector<double> step_us;   ///< with `profile`: each step's median time
};

RunResult run(const RunRequest& request, Progress& progress);

double median(std::vector<double> values);

}  // namespace ingot::driver
