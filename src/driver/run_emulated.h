// Runs an AArch64 package under qemu-user, in the program of runtime/glue/loader.ll.
#pragma once

#include "driver/run.h"

namespace ingot::driver {

RunResult run_emulated(const RunRequest& request, const runtime::Manifest& manifest, Progress& progress);

}  // namespace ingot::driver
