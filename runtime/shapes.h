#pragma once

#include <span>
#include <string_view>

#include "ingot/runtime.h"

namespace ingot::runtime {

/// Throws Error, naming the input, the axis and the dimension, unless `given` has shapes that `inputs` allow.
void check_shapes(std::span<const TensorInfo> inputs, std::span<const TensorView> given);

/// The size that the first input to have a dimension gives it.
int64_t size_of_dimension(std::string_view name, std::span<const TensorInfo> inputs,
                          std::span<const TensorView> given);

}  // namespace ingot::runtime
