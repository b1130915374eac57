// What the weights say about each channel of a group.
#pragma once

#include <limits>
#include <vector>

#include "passes/prune/groups.h"

namespace ingot::passes {

/// For one reader, and each channel.
struct ChannelUse {
  std::vector<bool> is_read;   ///< whether any of its weights is not zero
  std::vector<bool> is_fixed;  ///< whether the model's inputs leave it unchanged; it may vary with position
};

constexpr int64_t kAllWeights = std::numeric_limits<int64_t>::max();

/// One for each of the group's readers. It looks at the first `depth` weights along each axis, and takes the
/// others for zero.
std::vector<ChannelUse> survey(ir::Graph& graph, const std::vector<bool>& constant, const ChannelGroup& group,
                               int64_t depth = kAllWeights);

/// For each value of `channel`, whether a constant condition holds for all values of its other variables.
std::vector<bool> holds_throughout(ir::Graph& graph, const ir::Expr& condition, const ir::Expr& channel);

}  // namespace ingot::passes
