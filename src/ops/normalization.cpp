#include "ops/normalization.h"

#include "ops/reduction.h"
#include "ops/scalar.h"

namespace ingot::ops {
namespace {

Expr square(const Expr& x) { return x * x; }
Expr inverse_or_zero(const Expr& x) { return select(equal(x, 0), x, 1 / x); }

Tensor normalized_exp(const Tensor& x, const Tensor& largest, const Axes& axes, const Unary& invert) {
  const Tensor powers =
      map(x, largest, [](const Expr& value, const Expr& shift) { return exp(value - shift); });
  return map(powers, map(reduce(powers, ir::Op::Add, axes), invert), std::multiplies());
}

}  // namespace

Tensor softmax(const Tensor& x, const Axes& axes) {
  return normalized_exp(x, reduce(x, ir::Op::Max, axes), axes, [](const Expr& sum) { return 1 / sum; });
}

Tensor masked_softmax(const Tensor& x, const Axes& axes) {
  const Tensor largest = map(reduce(x, ir::Op::Max, axes), [](const Expr& value) {
    return select(equal(value, ir::lowest(value.type())), 0, value);
  });
  return normalized_exp(x, largest, axes, inverse_or_zero);
}

Tensor log_softmax(const Tensor& x, const Axes& axes) {
  const Tensor shifted = map(x, reduce(x, ir::Op::Max, axes), std::minus());
  // The largest elements add exactly 1 each. Summing them apart keeps a log-probability near 0 accurate.
  const Tensor peaks = reduce(shifted, ir::Op::Add, axes,
                              [](const Expr& value) { return ir::cast(value.dtype(), equal(value, 0)); });
  const Tensor rest = reduce(shifted, ir::Op::Add, axes,
                             [](const Expr& value) { return select(equal(value, 0), 0, exp(value)); });
  const Tensor log_sum =
      map(peaks, rest, [](const Expr& count, const Expr& sum) { return log1p(count - 1 + sum); });
  return map(shifted, log_sum, std::minus());
}

Standardized standardize(const Tensor& x, const Axes& axes, double epsilon) {
  const Tensor average = mean(x, axes);
  const Tensor centered = map(x, average, std::minus());
  const Tensor inverse_deviation = inverse_rms(centered, axes, epsilon);
  return {map(centered, inverse_deviation, std::multiplies()), average, inverse_deviation};
}

Tensor inverse_rms(const Tensor& x, const Axes& axes, double epsilon) {
  return map(mean(x, axes, square), [&](const Expr& power) { return 1 / sqrt(power + epsilon); });
}

Tensor lp_normalize(const Tensor& x, int axis, int p) {
  const Tensor norm = p == 1 ? reduce(x, ir::Op::Add, {axis}, ir::abs)
                             : map(reduce(x, ir::Op::Add, {axis}, square), ir::sqrt);
  return map(x, map(norm, inverse_or_zero), std::multiplies());
}

Tensor scale_and_shift(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const auto fitted = [&](const Tensor& operand) {
    return broadcast_to(cast(x.dtype(), operand), x.shape());
  };
  if (!shift.defined()) return map(x, fitted(scale), std::multiplies());
  return map(x, fitted(scale), fitted(shift),
             [](const Expr& a, const Expr& b, const Expr& c) { return a * b + c; });
}

Tensor local_response_normalize(const Tensor& x, int axis, const LocalResponse& response) {
  if (response.size < 1) refuse("the size is {}, but must be positive", response.size);
  const Tensor sums =
      x.graph().reduce(x.shape(), ir::Op::Add, {response.size}, [&](const Indices& i, const Indices& r) {
        const Expr neighbor = i[axis] + r[0] - (response.size - 1) / 2;
        return square(x.padded(replaced(i, axis, neighbor), ir::int_const(x.dtype(), 0)));
      });
  return map(x, sums, [&](const Expr& value, const Expr& sum) {
    return value * power(sum * response.alpha + response.bias, -response.beta);
  });
}

}  // namespace ingot::ops
