#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "import/onnx/schema.pb.h"

namespace ingot::import::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;

using Names = std::set<std::string_view>;

/// What a subgraph takes from outside itself.
Names names_captured(const proto::Graph& subgraph);
/// A node's inputs, and what its subgraphs capture.
Names names_read(const proto::Node& node);

/// The node's name, or else its type and its place in the file.
std::string layer_name(const Nodes& nodes, int position);

/// Visits each node, and those of its subgraphs.
void for_each_node(const Nodes& nodes, const std::function<void(const Nodes&, int position)>& visit);

/// The positions of the nodes, each after those that it reads from. ONNX asks for files in such an order, but
/// scripts that edit models do not always keep it.
std::vector<int> execution_order(const Nodes& nodes);
/// Moves the first node, and those that depend on it, behind all the others.
void postpone(const Nodes& nodes, std::span<int> positions);

}  // namespace ingot::import::onnx
