#pragma once

#include <vector>

#include "driver/run.h"
#include "ir/evaluate.h"

namespace ingot::driver {

/// Sets of inputs for the model, the most searching first. The model may refuse all but the last, which is
/// what `ingot run` would use but for the sizes.
std::vector<std::vector<ir::Array>> sample_inputs(const ir::Graph& graph, const RunRequest& request,
                                                  Progress& progress);

}  // namespace ingot::driver
