#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// Of the square matrices in the last two axes.
Tensor determinant(const Tensor& x);

}  // namespace ingot::ops
