#pragma once

#include "target/configuration.h"

namespace ingot::target {

/// Fills in the options that the target, the executor and the runtime imply for each other. Throws UserError,
/// with what would work, if they do not go together. docs/executors.md has the table.
void complete_executor(Configuration& configuration);

}  // namespace ingot::target
