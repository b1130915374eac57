#pragma once

#include "import/input_shapes.h"
#include "import/onnx/schema.pb.h"
#include "ir/graph.h"

namespace ingot::import::onnx {

/// Adds the model's inputs to `graph`, leaving out those that are initialisers. Pinning a named dimension of
/// one input pins it in all.
void import_inputs(const proto::Graph& model, const InputShapes& pinned, ir::Graph& graph);

/// Whether a dimension is open, and has a name that makes it equal to others.
bool is_named(const proto::Value::Dimension& dimension);

}  // namespace ingot::import::onnx
