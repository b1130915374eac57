#pragma once

#include <string>

#include "import/onnx/node.h"

namespace ingot::import::onnx {

/// Gives a node from before opset 7 the form that it has there. One that meant something else is refused.
void upgrade_old_node(const std::string& type, Node& node);

}  // namespace ingot::import::onnx
