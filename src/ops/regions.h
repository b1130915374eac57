// Pooling over regions of interest, from [batch, height, width, channels] to [regions, height, width,
// channels].
#pragma once

#include "ops/common.h"

namespace ingot::ops {

struct Regions {
  Tensor images;   ///< the integer place of each in the batch, which the caller has checked
  Tensor corners;  ///< [regions, 4]: left, top, right and bottom, in pixels
  Shape bins;      ///< down and across
};

struct Alignment {
  ir::Op reducer = ir::Op::Add;  ///< Add for the mean, or Max
  int64_t samples = 0;           ///< along each side of a bin; 0 is one for each pixel
  bool at_least_a_pixel = false;
};

/// Reduces bilinear samples of each bin.
Tensor align_regions(const Tensor& x, const Regions& regions, const Alignment& how);
/// The largest pixel of each bin, or 0 if it has none. The corners are whole numbers, and lie inside the
/// region.
Tensor max_pool_regions(const Tensor& x, const Regions& regions);

}  // namespace ingot::ops
