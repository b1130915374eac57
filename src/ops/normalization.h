// Softmax and norms, as plain reductions. Whatever is the same for a whole row is computed once, on its own.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

Tensor softmax(const Tensor& x, const Axes& axes);
/// Gives zeros, and not NaN, for a row that is all minus infinity.
Tensor masked_softmax(const Tensor& x, const Axes& axes);
Tensor log_softmax(const Tensor& x, const Axes& axes);

struct Standardized {
  Tensor result;
  Tensor mean;
  Tensor inverse_deviation;
};
/// (x - mean) / sqrt(variance + epsilon)
Standardized standardize(const Tensor& x, const Axes& axes, double epsilon);
/// 1 / sqrt(mean(x * x) + epsilon)
Tensor inverse_rms(const Tensor& x, const Axes& axes, double epsilon);
/// Divides by the L1 or L2 norm, unless that is 0.
Tensor lp_normalize(const Tensor& x, int axis, int p);

/// x * scale + shift, where both broadcast to `x` and the shift may be undefined.
Tensor scale_and_shift(const Tensor& x, const Tensor& scale, const Tensor& shift);

struct LocalResponse {
  int64_t size = 1;
  double alpha = 1;  ///< multiplies the sum of squares
  double beta = 1;
  double bias = 1;
};
Tensor local_response_normalize(const Tensor& x, int axis, const LocalResponse& response);

}  // namespace ingot::ops
