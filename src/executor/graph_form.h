// The host program of a straight-line model as a table of steps: what TVM's graph JSON holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/host_program.h"

namespace ingot::executor {

struct GraphEntry {
  ir::DType dtype = ir::DType::U8;
  std::vector<int64_t> shape;
  int storage_id = 0;
};

/// An input, a weight or a call.
struct GraphNode {
  std::string name;
  std::string function;             ///< of a call
  std::vector<int> inputs;          ///< nodes, whose first outputs it takes
  std::vector<GraphEntry> outputs;  ///< a second one is scratch
  std::optional<Bytes> weight;
};

struct GraphForm {
  std::vector<GraphNode> nodes;  ///< the model's inputs come first
  std::vector<int> heads;        ///< the node of each output
  /// A host function for each step. It takes its node's inputs and outputs, and then the linked weights.
  std::vector<ir::Function> steps;
  /// The storage id of each of the host program's buffers; -1 if no node has it.
  std::vector<int> storage_ids;
  int64_t workspace_bytes = 0;
};

/// Throws UserError, with the executor that would work, for control flow and for sizes that depend on data.
/// The inputs have fixed shapes.
void require_straight_line(const ir::Graph& graph);

/// `host` is from `build_aot`, after `insert_copies` for whole buffers. Functions' names start with `prefix`.
/// With `link_params`, steps find the weights where `host.plan` has them, and they have no nodes.
GraphForm to_graph_form(const ir::Graph& graph, const HostProgram& host, const std::string& prefix,
                        bool link_params);

}  // namespace ingot::executor
