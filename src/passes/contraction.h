// What weight packing and the contract generator must agree on: axis roles, the instruction, and the tile.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

/// The output axes of a matrix-like Contract. The last, which only the weight uses, is its channels.
struct AxisRoles {
  std::vector<size_t> rows;     ///< those that the weight does not use
  std::vector<size_t> batches;  ///< the rest: heads, groups, or the points of a Winograd tile
};
/// Nothing if the node is not such a Contract. A depthwise convolution, for one, is not.
std::optional<AxisRoles> axis_roles(const ir::Node& node);
ir::Shape extents_of(const ir::Node& node, const std::vector<size_t>& axes);

/// Lanes of this type in one register.
int lanes_of(const target::Target& target, ir::DType dtype);

/// One multiply-accumulate instruction: each of its lanes gains `depth` products.
struct MacUnit {
  ir::DType term;
  ir::DType weight;
  int lanes = 1;
  int depth = 1;
  int spare_registers = 1;  ///< that it needs beside accumulators and weights
};
/// The best that the target has for the node's operands, converted if need be without loss.
MacUnit choose_mac_unit(const ir::Node& node, const target::Target& target, bool constant_weight);
/// The one for a node whose operands have been converted.
MacUnit mac_unit_of(const ir::Node& node, const target::Target& target);

/// How far the last step of a run is moved back, so that it takes whole terms and reads nothing beyond them.
/// Its weights are zero for those that were counted already.
int64_t overlap_of_last_step(const ir::Expr& run, const MacUnit& unit);

struct RegisterTile {
  int64_t rows = 1;
  int64_t vectors = 1;
  double cycles = 0;  ///< for one step of the reduction over all rows and channels
};
/// `evenly_spaced`: whether one pointer serves all rows.
RegisterTile choose_tile(int64_t rows, int64_t channels, bool evenly_spaced, const MacUnit& unit,
                         const target::Target& target);

}  // namespace ingot::passes
