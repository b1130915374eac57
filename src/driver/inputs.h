#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "ingot/runtime.h"
#include "runtime/mapping.h"
#include "support/progress.h"

namespace ingot::driver {

enum class FillMode : uint8_t { Random, Zeros, Ones };

/// A buffer for each of `tensors`: the array of that name in `file`, or else filled. `file` may be empty.
std::vector<runtime::Mapping> prepare_inputs(const std::vector<runtime::TensorInfo>& tensors,
                                             const std::filesystem::path& file, FillMode fill_mode,
                                             Progress& progress);

}  // namespace ingot::driver
