#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/inputs.h"
#include "runtime/measure.h"
#include "support/npz.h"

namespace ingot::driver {

namespace remote {
class Machine;
}

struct RunRequest {
  std::filesystem::path package;
  std::string module_name;  ///< of an archive with several models
  std::string device = "cpu";
  std::vector<std::string> project_options;  ///< for the device "micro": each is NAME=VALUE
  std::filesystem::path inputs;              ///< may be empty
  std::filesystem::path outputs;             ///< may be empty; gets ".npz" appended if it lacks it
  std::filesystem::path trace;               ///< may be empty
  import::InputShapes input_shapes;          ///< of inputs that are filled
  FillMode fill_mode = FillMode::Random;
  int threads = 0;  ///< 0: the cores that the device allows
  bool time = false;
  bool profile = false;
  int repeat = 1;            ///< samples
  int number = 1;            ///< inferences in each sample
  int timeout_seconds = 60;  ///< for each inference of a C package
  /// Of a remote device, so that several runs share one connection.
  std::shared_ptr<remote::Machine> machine;

  int profile_samples() const { return std::max(repeat, runtime::kLeastProfileSamples); }
};

/// One inference on an emulated microcontroller.
struct BoardUsage {
  std::string name;
  int64_t instructions = 0;
  int64_t ram_bytes = 0;  ///< workspace, inputs, outputs and stack
  int64_t stack_bytes = 0;
  int64_t flash_bytes = 0;  ///< weights and code, with what that needs of libgcc
};

using runtime::StepCost;

struct RunResult {
  runtime::Manifest manifest;
  int threads = 0;
  std::vector<Array> outputs;     ///< of the first inference: output_0, output_1, ...
  double load_ms = 0;             ///< from opening the package to the end of the first inference
  std::vector<double> times_ms;   ///< of one inference, for each sample
  std::vector<StepCost> profile;  ///< of each step, with `profile`
  runtime::Trace trace;           ///< with `profile` or `trace`: of the last inference
  std::optional<BoardUsage> board;
};

/// Gives the request its `machine`, if its device is remote and it has none.
RunRequest with_machine(RunRequest request);

RunResult run(const RunRequest& request, Progress& progress);

using runtime::median;

}  // namespace ingot::driver
