// Discrete Fourier transforms. The last axis holds a real part and, unless its size is 1, an imaginary one.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

struct Fourier {
  Expr length;  ///< of the signal, which is cut or padded with zeros to fit
  bool inverse = false;
  /// The signal is real, and the spectrum holds only its first length / 2 + 1 frequencies.
  bool one_sided = false;
};

Tensor fourier_transform(const Tensor& x, int axis, const Fourier& how);

}  // namespace ingot::ops
