#include "ops/resize.h"

#include <cmath>

#include "ops/reduction.h"

namespace ingot::ops {
namespace {

constexpr float kMaxScale = 1 << 20;
constexpr int kMaxUnrolledTaps = 4;

Fraction source_of(const Expr& i, const Expr& input, const Expr& output, const Fraction& scale,
                   Coordinates coordinates) {
  const auto& [up, down] = scale;
  Fraction half_pixel{(2 * i + 1) * down - up, 2 * up};
  switch (coordinates) {
    case Coordinates::Asymmetric: return {i * down, up};
    case Coordinates::AlignCorners: return {i * (input - 1), max(output - 1, 1)};
    case Coordinates::HalfPixel: return half_pixel;
    case Coordinates::HalfPixelOrZero:
      return {half_pixel.numerator * clamp(output - 1, 0, 1), half_pixel.denominator};
    case Coordinates::HalfPixelSymmetric: return {(input - 1) * up + (2 * i + 1 - output) * down, 2 * up};
    case Coordinates::PixelCenter: return {(2 * i + 1) * down, 2 * up};
  }
  bug("unknown coordinates");
}

Expr rounded(const Fraction& position, Rounding rounding) {
  const auto& [numerator, denominator] = position;
  switch (rounding) {
    case Rounding::Down: return numerator / denominator;
    case Rounding::Up: return ceil_div(numerator, denominator);
    case Rounding::HalfDown: return ceil_div(2 * numerator - denominator, 2 * denominator);
    case Rounding::HalfUp: return (2 * numerator + denominator) / (2 * denominator);
  }
  bug("unknown rounding");
}

}  // namespace

Expr filter_weight(const Expr& distance, const Resampling& how) {
  if (how.interpolation == Interpolation::Linear) return max(1 - distance, 0);
  const double a = how.cubic_coefficient;
  const Expr near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Expr far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return select(distance <= 1, near, select(distance < 2, far, 0));
}

Fraction to_fraction(float scale) {
  if (std::isnan(scale) || scale < 1 / kMaxScale || scale > kMaxScale)
    refuse("the scale {} is out of range", scale);
  // The convergents of a continued fraction are its best approximations, from the simplest up.
  int64_t numerator = 1;
  int64_t denominator = 0;
  int64_t last_numerator = 0;
  int64_t last_denominator = 1;
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<int64_t>(rest);
    last_numerator = std::exchange(numerator, whole * numerator + last_numerator);
    last_denominator = std::exchange(denominator, whole * denominator + last_denominator);
    if (static_cast<float>(static_cast<double>(numerator) / static_cast<double>(denominator)) == scale) {
      return {numerator, denominator};
    }
  }
}

Tensor resize(const Tensor& x, int axis, const Expr& size, const Fraction& scale, const Resampling& how) {
  ir::Graph& graph = x.graph();
  const Expr& input = x.dim(axis);
  if (size == input && scale.numerator == scale.denominator) return x;
  const Shape shape = replaced(x.shape(), axis, size);
  require_valid(shape);
  require(graph, (input > 0) & (size > 0), "an empty axis is resized, or would result");
  const auto source = [&](const Expr& i) { return source_of(i, input, size, scale, how.coordinates); };
  const auto sample = [&](const Indices& i, const Expr& position) {
    return x(replaced(i, axis, clamp(position, 0, input - 1)));
  };
  if (how.interpolation == Interpolation::Nearest) {
    return graph.compute(shape,
                         [&](const Indices& i) { return sample(i, rounded(source(i[axis]), how.rounding)); });
  }

  double stretch = 1;
  if (how.antialias) {
    stretch = std::max(1.0, static_cast<double>(fixed(scale.denominator, "an antialiased dimension")) /
                                static_cast<double>(fixed(scale.numerator, "an antialiased dimension")));
  }
  const auto radius =
      static_cast<int64_t>(std::ceil(stretch * (how.interpolation == Interpolation::Cubic ? 2 : 1)));
  const auto tap_position = [&](const Expr& i, const Expr& tap) {
    return rounded(source(i), Rounding::Down) + tap + 1 - radius;
  };
  Tensor weights = graph.compute({size, 2 * radius}, [&](const Indices& i) {
    const auto [numerator, denominator] = source(i[0]);
    const Expr position = tap_position(i[0], i[1]);
    const Expr offset =
        ir::cast(x.dtype(), position * denominator - numerator) / ir::cast(x.dtype(), denominator);
    const Expr weight = filter_weight(abs(offset) / stretch, how);
    return how.exclude_outside ? select(ir::in_bounds({position}, {input}), weight, 0) : weight;
  });
  if (how.exclude_outside || stretch > 1)
    weights = map(weights, reduce(weights, ir::Op::Add, {1}), std::divides());

  const auto term = [&](const Indices& i, const Indices& tap) {
    return sample(i, tap_position(i[axis], tap[0])) * weights({i[axis], tap[0]});
  };
  if (2 * radius > kMaxUnrolledTaps) return graph.reduce(shape, ir::Op::Add, {2 * radius}, term);
  return graph.compute(shape, [&](const Indices& i) {
    Expr sum = term(i, {0});
    for (int64_t tap = 1; tap < 2 * radius; ++tap) sum = sum + term(i, {tap});
    return sum;
  });
}

}  // namespace ingot::ops
