#pragma once

#include <filesystem>
#include <string>

#include "import/custom_operators.h"
#include "import/input_shapes.h"
#include "ir/graph.h"
#include "support/progress.h"
#include "target/configuration.h"

namespace ingot::driver {

struct ModelSource {
  std::filesystem::path path;
  std::string format;  ///< empty: by the suffix
  import::InputShapes input_shapes;
  import::CustomOperators custom_operators;
};

/// "onnx" or "tflite"
std::string format_name(const ModelSource& source);

/// Imports a model. Open dimensions stay symbolic, except for C and the graph executor, whose inputs and
/// outputs have fixed shapes: there an open batch size becomes 1, with a notice, and any other is a
/// UserError.
ir::Graph load_model(const ModelSource& source, const target::Configuration& configuration,
                     Progress& progress);

}  // namespace ingot::driver
