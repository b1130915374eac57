// Reading images of [batch, spatial..., channels] at positions that are data.
#pragma once

#include "ops/movement.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace ingot::ops {

/// `points` is [batch, any..., spatial rank], in pixels, and the result is [batch, any..., channels]. Of
/// `how`, only the filter counts: the nearest neighbour rounds half to even. Constant padding is zero.
Tensor sample(const Tensor& x, const Tensor& points, const Resampling& how, PadMode border);

/// Resizes the part of an axis between two fractions of its length. What lies outside the axis is `outside`.
Tensor crop_and_resize(const Tensor& x, int axis, const Expr& size, const Expr& from, const Expr& to,
                       const Resampling& how, const Expr& outside);

/// A convolution whose taps move by `offsets`: [batch, offset groups, taps, spatial rank, positions...]. They
/// are scaled by `mask`, if it is defined, which lacks the axis of the spatial rank.
Tensor deformable_convolution(const Tensor& x, const Tensor& weights, const Tensor& offsets,
                              const Tensor& mask, const Window& window, int64_t groups);

}  // namespace ingot::ops
