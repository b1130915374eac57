#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "import/custom_operators.h"
#include "import/input_shapes.h"
#include "import/operator_table.h"
#include "ir/graph.h"

namespace ingot::import {

/// Reads a TFLite model. Inputs have their stored shapes, unless `input_shapes` gives others. Whatever is
/// wrong with the file, or unsupported in it, is a UserError.
ir::Graph import_tflite(const std::filesystem::path& path, const InputShapes& input_shapes = {},
                        const CustomOperators& customs = {});

/// The operators that `import_tflite` takes.
OperatorLimits tflite_operators();

}  // namespace ingot::import
