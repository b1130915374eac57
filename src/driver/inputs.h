#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "import/input_shapes.h"
#include "runtime/mapping.h"
#include "runtime/runtime.h"
#include "support/progress.h"

namespace ingot::driver {

enum class FillMode : uint8_t { Random, Zeros, Ones };

struct Input {
  std::vector<int64_t> shape;
  runtime::Mapping buffer;

  std::byte* data() const { return buffer.data(); }
  std::span<std::byte> view() const { return buffer.view(); }
};

/// Each of `tensors`: the array of that name in `file`, or else filled. `file` may be empty. A filled input
/// has its shape from `shapes`, or else its open dimensions from the other inputs, or else 1 for them.
std::vector<Input> prepare_inputs(const std::vector<runtime::TensorInfo>& tensors,
                                  const std::filesystem::path& file, FillMode fill_mode, Progress& progress,
                                  const import::InputShapes& shapes = {});

std::vector<runtime::TensorView> views_of(const std::vector<Input>& inputs);

/// The size of a tensor of this type and shape.
size_t byte_count(std::string_view dtype, std::span<const int64_t> shape);

}  // namespace ingot::driver
