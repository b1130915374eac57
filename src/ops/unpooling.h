// The ways back from windows to the image that they cover, which is [batch, spatial..., channels].
#pragma once

#include "ops/window.h"

namespace ingot::ops {

/// Where each of `largest`, the max pool of `x`, first occurs: an int32 row-major position in the spatial
/// axes.
Tensor positions_of_largest(const Tensor& x, const Tensor& largest, const Window& window);

/// Adds up windows of [batch, channels, taps, windows] where they lie in an image of these spatial sizes.
Tensor overlap_add(const Tensor& windows, const Shape& sizes, const Window& window);

}  // namespace ingot::ops
