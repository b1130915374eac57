#pragma once

#include <vector>

#include "cli/command.h"
#include "driver/run.h"

namespace ingot::cli {

/// The flags that say where a model runs, and on what inputs; every command that runs one has them.
std::vector<Flag> run_flags(driver::RunRequest& request);

}  // namespace ingot::cli
