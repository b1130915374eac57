// Tensors whose channels, their last axis, correspond one to one, and so can only be removed together.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot::passes {

/// A Contract that sums over a group's channels, with constant weights.
struct ChannelReader {
  ir::TensorId node = 0;
  size_t axis = 0;          ///< of its reduction
  ir::TensorId member = 0;  ///< that it reads
};

/// Nothing uses a member but other members, channel by channel, and the readers.
struct ChannelGroup {
  int64_t channels = 0;
  std::vector<ir::TensorId> members;  ///< sources first
  std::vector<ChannelReader> readers;
};

/// Those nearest the outputs come first. `constant` is what `find_constants` gives.
std::vector<ChannelGroup> find_channel_groups(const ir::Graph& graph, const std::vector<bool>& constant);

/// Narrows the members and the readers' sums to these channels, of which there are at least two.
void keep_channels(ir::Graph& graph, const std::vector<bool>& constant, const ChannelGroup& group,
                   const std::vector<int32_t>& kept);

/// Whether no variable in it depends on a symbol.
bool has_static_variables(const ir::Expr& expr);
/// Whether it can also be tabulated at compile time.
bool is_static_constant(const ir::Expr& expr, const std::vector<bool>& constant);

/// A Constant with the value of a tensor that depends on no input.
ir::Tensor evaluated(const ir::Tensor& tensor);

}  // namespace ingot::passes
