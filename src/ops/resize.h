// Resampling along one axis; an image is resized an axis at a time. Source coordinates are exact fractions
// of Index Exprs, so ties round as specified, and dimensions may be symbolic.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };
/// Where output `i` of `n` lies in an input of size `m`.
enum class Coordinates : uint8_t {
  Asymmetric,          ///< i / scale
  AlignCorners,        ///< i * (m - 1) / (n - 1)
  HalfPixel,           ///< (i + 1/2) / scale - 1/2
  HalfPixelOrZero,     ///< the same, but 0 if n is 1
  HalfPixelSymmetric,  ///< the same, moved so that the two centres meet
  PixelCenter,         ///< (i + 1/2) / scale
};
enum class Rounding : uint8_t { Down, Up, HalfDown, HalfUp };

struct Resampling {
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::Asymmetric;
  Rounding rounding = Rounding::Down;  ///< for the nearest neighbour
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;  ///< gives no weight to taps past the edge, which otherwise repeat it
  bool antialias = false;        ///< widens the filter when shrinking
};

/// The share of a linear or cubic tap at some distance, in pixels.
Expr filter_weight(const Expr& distance, const Resampling& how);

/// The simplest fraction that rounds to this float, which is what its author meant: 0.7f is 7/10.
Fraction to_fraction(float scale);

Tensor resize(const Tensor& x, int axis, const Expr& size, const Fraction& scale, const Resampling& how);

}  // namespace ingot::ops
