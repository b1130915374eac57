#pragma once

#include "ops/elementwise.h"

namespace ingot::ops {

/// Both tests may read scalar tensors.
struct Suppression {
  Expr most;           ///< boxes that are kept for each class
  Unary is_candidate;  ///< given a box's score
  Unary suppresses;    ///< given the intersection over union of a box and a better one that was kept
};

/// Greedy non-maximum suppression. `boxes` is [batch, count, 4], with two opposite corners of each, and
/// `scores` is [batch, classes, count]. Returns the int32 numbers of the boxes that are kept, best first and
/// followed by -1: [batch, classes, most]. Of equal scores, the earlier box is the better.
Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const Suppression& rule);

}  // namespace ingot::ops
