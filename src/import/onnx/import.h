#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "import/custom_operators.h"
#include "import/input_shapes.h"
#include "import/operator_table.h"
#include "ir/graph.h"

namespace ingot::import {

/// Reads an ONNX model. Dimensions that neither it nor `input_shapes` fixes become symbols. Whatever is wrong
/// with the file, or unsupported in it, is a UserError.
ir::Graph import_onnx(const std::filesystem::path& path, const InputShapes& input_shapes = {},
                      const CustomOperators& customs = {});

/// For a model that is refused: the inputs whose values, with the shapes of all, may get it further. Nothing
/// if they would not.
std::optional<std::vector<std::string>> onnx_inputs_to_fix(const std::filesystem::path& path);

/// The operators that `import_onnx` takes.
OperatorLimits onnx_operators();

}  // namespace ingot::import
