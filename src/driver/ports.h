#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "runtime/runtime.h"

namespace ingot::driver {

/// What a manifest says of a graph's inputs and outputs.
struct Ports {
  std::vector<runtime::TensorInfo> inputs;
  std::vector<runtime::TensorInfo> outputs;
  std::vector<std::string> symbols;

  void add_to(runtime::Manifest& manifest) const;
};

Ports describe_ports(const ir::Graph& graph);

}  // namespace ingot::driver
