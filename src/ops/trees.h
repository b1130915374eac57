#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// Decision trees, as lists with an entry for each branching node. A child is the number of a node, or the
/// complement of that of a leaf.
struct Forest {
  /// The outcomes of comparing a feature with a node's threshold, or of looking for it among its members.
  static constexpr int32_t kBelow = 1;
  static constexpr int32_t kEqual = 2;
  static constexpr int32_t kAbove = 4;
  static constexpr int32_t kMissing = 8;
  static constexpr int32_t kMember = 16;

  struct Node {
    int32_t feature = 0;
    int32_t accepted = 0;  ///< the outcomes that lead to `yes`
    int32_t yes = 0;
    int32_t no = 0;
    int32_t first_member = 0;
    int32_t member_count = 0;
  };

  std::vector<int32_t> roots;
  std::vector<Node> nodes;
  Tensor thresholds;
  Tensor members;  ///< if any node has some
  int64_t leaf_count = 0;
};

/// The int32 leaf that each row of features reaches in each tree: [rows, trees].
Tensor find_leaves(const Tensor& features, const Forest& forest);

}  // namespace ingot::ops
