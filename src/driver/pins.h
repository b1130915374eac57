// Carries --pin-tensor through the passes, which rename, rearrange and fuse tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "memory/storage.h"
#include "target/pools.h"

namespace ingot::driver {

class Pins {
 public:
  /// Makes each pinned activation an output for now, so that fusion leaves it in memory.
  Pins(ir::Graph& graph, const target::Pools& pools, bool ports_in_workspace);

  /// After the passes: removes those outputs, and gives the pool for each tensor, numbered as in
  /// `memory::Memories`. A weight has been packed and folded with others, so all those of its layers go.
  memory::Pins resolve(ir::Graph& graph) const;

 private:
  std::vector<int> activation_pools_;
  std::map<std::string, int> layer_pools_;
};

}  // namespace ingot::driver
