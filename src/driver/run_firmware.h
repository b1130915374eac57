// Runs a model of a Model Library Format archive, by building it into the program in runtime/harness/.
#pragma once

#include "driver/run.h"
#include "package/mlf/archive.h"
#include "support/files.h"

namespace ingot {
/// The files of runtime/harness/.
Files harness_files();
}  // namespace ingot

namespace ingot::driver {

/// On this machine through $CC, or on an emulated board.
RunResult run_firmware(const RunRequest& request, package::mlf::StoredModule module, Progress& progress);

}  // namespace ingot::driver
