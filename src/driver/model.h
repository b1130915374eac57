#pragma once

#include <filesystem>
#include <string>

#include "import/input_shapes.h"
#include "ir/graph.h"
#include "support/progress.h"

namespace ingot::driver {

struct ModelSource {
  std::filesystem::path path;
  std::string format;  ///< empty: by the suffix
  import::InputShapes input_shapes;
};

/// "onnx" or "tflite"
std::string format_name(const ModelSource& source);

/// Imports a model, with static shapes on its inputs and outputs. An open batch size becomes 1, with a
/// notice; any other open dimension is a UserError.
ir::Graph load_model(const ModelSource& source, Progress& progress);

}  // namespace ingot::driver
