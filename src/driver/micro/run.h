#pragma once

#include "driver/run.h"

namespace ingot::driver::micro {

/// Runs a model of the project that `request.package` names: on the board at its port, or else as a process
/// or under an emulator, for which it builds the firmware first.
RunResult run_project(const RunRequest& request, Progress& progress);

}  // namespace ingot::driver::micro
