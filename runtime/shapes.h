#pragma once

#include <span>
#include <string_view>

#include "runtime/runtime.h"

namespace ingot::runtime {

/// "[2, 3]"
std::string shape_text(std::span<const int64_t> shape);

/// Throws Error unless as many "inputs" or "outputs" are given as the model has.
void check_count(const char* what, size_t given, size_t expected);

/// Throws Error, naming the input, the axis and the dimension, unless `given` has shapes that `inputs` allow.
void check_shapes(std::span<const TensorInfo> inputs, std::span<const TensorView> given);

/// The size that the first input to have a dimension gives it.
int64_t size_of_dimension(std::string_view name, std::span<const TensorInfo> inputs,
                          std::span<const TensorView> given);

using GivenShapes = std::vector<std::optional<std::vector<int64_t>>>;

struct CompletedShapes {
  std::vector<std::vector<int64_t>> shapes;
  std::string guesses;  ///< such as "batch = 1, length = 1"
};

/// An input that is given no shape has its open dimensions from the other inputs, or else 1 for them.
CompletedShapes complete_shapes(std::span<const TensorInfo> inputs, const GivenShapes& given);

}  // namespace ingot::runtime
