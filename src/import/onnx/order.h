#pragma once

#include <functional>
#include <string>
#include <vector>

#include "import/onnx/schema.pb.h"

namespace ingot::import::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;

/// The node's name, or else its type and its place in the file.
std::string layer_name(const Nodes& nodes, int position);

/// Visits each node, and those of its subgraphs.
void for_each_node(const Nodes& nodes, const std::function<void(const Nodes&, int position)>& visit);

/// The positions of the nodes, each after those that it reads from. ONNX asks for files in such an order, but
/// scripts that edit models do not always keep it.
std::vector<int> execution_order(const Nodes& nodes);

}  // namespace ingot::import::onnx
