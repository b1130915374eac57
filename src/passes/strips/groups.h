#pragma once

#include <vector>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

struct RowMember {
  ir::TensorId id = 0;
  std::vector<size_t>
      shared;  ///< its axes that stand for those of the group, in the same order in each member
};

/// Sources first. Only the last is read from outside, and each reads the others at its own shared indices.
using RowGroup = std::vector<RowMember>;

/// Each has a reduction along memory, which makes one value for each row.
std::vector<RowGroup> find_row_groups(const ir::Graph& graph, const target::Target& target);

/// Those that the member writes or reduces, for one value of its shared axes.
int64_t row_bytes(const ir::Graph& graph, const RowMember& member);

}  // namespace ingot::passes
