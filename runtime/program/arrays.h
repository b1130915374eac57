// The files that hold ingot-run's inputs and outputs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/mapping.h"
#include "runtime/runtime.h"

namespace ingot::runtime {

struct Inputs {
  std::vector<std::vector<int64_t>> shapes;
  std::vector<Mapping> buffers;
  std::vector<TensorView> views;  ///< of those two
  std::vector<std::string> notices;
};

/// Each of `tensors`: the array of that name or position in the file, or else zeros. `path` may be empty.
Inputs read_inputs(const std::vector<TensorInfo>& tensors, const std::string& path);

/// An .npz file of output_0, output_1, ...
std::string pack_outputs(const std::vector<TensorInfo>& tensors, std::span<const TensorView> outputs);

/// The file appears whole or not at all.
void write_file(const std::string& path, const std::string& contents);

}  // namespace ingot::runtime
