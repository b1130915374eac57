#include "ops/sampling.h"

#include "ops/indexing.h"

namespace ingot::ops {
namespace {

/// Farther than any image reaches, and near enough for int32.
constexpr double kFar = 1 << 29;

/// Rounds to a whole number, as a float.
Expr rounded_by(Rounding rounding, const Expr& x) {
  if (rounding == Rounding::Down || rounding == Rounding::HalfUp)
    return floor(rounding == Rounding::Down ? x : x + 0.5);
  return ceil(rounding == Rounding::Up ? x : x - 0.5);
}

}  // namespace

// Each tap's pixel and weight are found once, for all channels.
Tensor sample(const Tensor& x, const Tensor& points, const Resampling& how, PadMode border) {
  ir::Graph& graph = x.graph();
  const int rank = x.rank() - 2;
  const Shape sizes = part(x.shape(), 1, rank + 1);
  const Shape outer = part(points.shape(), 0, points.rank() - 1);
  require_shape(points, join({{x.dim(0)}, tail(outer, 1), {rank}}), "the tensor of positions");
  const Expr pixels = ir::element_count(sizes);
  require(graph, (pixels > 0) & (pixels <= kMaxDimension), "the image is empty or too large");
  const bool is_nearest = how.interpolation == Interpolation::Nearest;
  const int width = is_nearest ? 1 : (how.interpolation == Interpolation::Linear ? 2 : 4);
  const Shape taps(rank, width);
  const Shape tables = join({{ir::element_count(taps)}, outer});
  require_valid(tables);

  const auto coordinate = [&](const Indices& i, int axis) {
    return clamp(points(join({tail(i, 1), {axis}})), -kFar, kFar);
  };
  const auto step = [&](const Indices& i, int axis) {
    return ir::unflatten(i[0], taps)[axis] - (width - 1) / 2;
  };
  const Tensor places = graph.compute(tables, [&](const Indices& i) {
    Indices pixel;
    Indices padded;
    for (int axis = 0; axis < rank; ++axis) {
      const Expr whole = is_nearest ? round(coordinate(i, axis)) : floor(coordinate(i, axis));
      pixel.push_back(
          ir::cast(DType::Index, ir::cast(DType::I32, whole) + ir::cast(DType::I32, step(i, axis))));
      padded.push_back(
          source_of_padding(pixel.back(), sizes[axis], border == PadMode::Constant ? PadMode::Edge : border));
    }
    const Expr place = ir::cast(DType::I32, ir::flatten(padded, sizes));
    return border == PadMode::Constant ? select(ir::in_bounds(pixel, sizes), place, -1) : place;
  });
  const Tensor image = reshape(x, {x.dim(0), pixels, x.dim(-1)});
  const auto tap = [&](const Indices& i, const Indices& r) {
    const Expr place = places(join({r, part(i, 0, points.rank() - 1)}));
    const Expr value = image({i[0], clamped_index(place, pixels), i.back()});
    return border == PadMode::Constant ? select(place < 0, ir::int_const(x.dtype(), 0), value) : value;
  };
  const Shape shape = join({outer, {x.dim(-1)}});
  if (is_nearest) return graph.compute(shape, [&](const Indices& i) { return tap(i, {0}); });

  const Tensor weights = graph.compute(tables, [&](const Indices& i) {
    Expr weight = ir::int_const(points.dtype(), 1);
    for (int axis = 0; axis < rank; ++axis) {
      const Expr fraction = coordinate(i, axis) - floor(coordinate(i, axis));
      weight = weight * filter_weight(abs(fraction - ir::cast(points.dtype(), step(i, axis))), how);
    }
    return ir::cast(x.dtype(), weight);
  });
  return graph.reduce(shape, ir::Op::Add, {tables[0]}, [&](const Indices& i, const Indices& r) {
    return tap(i, r) * weights(join({r, part(i, 0, points.rank() - 1)}));
  });
}

Tensor crop_and_resize(const Tensor& x, int axis, const Expr& size, const Expr& from, const Expr& to,
                       const Resampling& how, const Expr& outside) {
  if (size == x.dim(axis) && from.is(0) && to.is(1)) return x;
  if (how.antialias || how.exclude_outside) unsupported("cropping with antialias or exclude_outside");
  ir::Graph& graph = x.graph();
  const auto real = [](const Expr& value) { return ir::cast(DType::F64, value); };
  const Expr last = real(x.dim(axis) - 1);
  const Tensor exact = graph.compute({1, size, 1}, [&](const Indices& i) {
    const Expr span = (real(to) - real(from)) * last;
    return select(size > 1, real(i[1]) * span / real(size - 1), span / 2) + real(from) * last;
  });
  const Tensor points = how.interpolation != Interpolation::Nearest
                            ? exact
                            : map(exact, [&](const Expr& at) { return rounded_by(how.rounding, at); });
  const Tensor samples =
      sample(unsqueeze(transpose(as_rows(x, axis), {1, 0}), {0}), points, how, PadMode::Edge);
  const Tensor cropped = map(exact, samples, [&](const Expr& at, const Expr& value) {
    return select((at < 0) | (at > last), ir::cast(x.dtype(), outside), value);
  });
  return from_rows(transpose(slice_at(cropped, 0, 0), {1, 0}), x.shape(), axis);
}

Tensor deformable_convolution(const Tensor& x, const Tensor& weights, const Tensor& offsets,
                              const Tensor& mask, const Window& window, int64_t groups) {
  ir::Graph& graph = x.graph();
  const int rank = x.rank() - 2;
  const Shape positions = tail(window_positions(x, window), 1);
  const Shape sizes = part(weights.shape(), 1, rank + 1);
  const Expr taps = ir::element_count(sizes);
  const Expr& shares = offsets.dim(1);
  require_shape(offsets, join({{x.dim(0), shares, taps, rank}, positions}), "the tensor of offsets");
  require(graph, equal(x.dim(-1) % shares, 0), "the offset groups do not divide the channels");
  const Expr share = x.dim(-1) / shares;

  // Each offset group of each image is sampled as an image of its own.
  const Tensor images = graph.compute(
      join({{x.dim(0) * shares}, part(x.shape(), 1, rank + 1), {share}}), [&](const Indices& i) {
        return x(join({{i[0] / shares}, part(i, 1, rank + 1), {i[0] % shares * share + i.back()}}));
      });
  const Tensor points =
      graph.compute(join({{images.dim(0)}, positions, {taps, rank}}), [&](const Indices& i) {
        const Indices fixed = covered(window, i, ir::unflatten(i[rank + 1], sizes), 0);
        Expr start = fixed[1];
        for (int axis = 1; axis < rank; ++axis) start = select(i.back() >= axis, fixed[axis + 1], start);
        return ir::cast(offsets.dtype(), start) +
               offsets(join({{i[0] / shares, i[0] % shares}, tail(i, rank + 1), part(i, 1, rank + 1)}));
      });
  const Tensor samples = sample(images, points, {.interpolation = Interpolation::Linear}, PadMode::Constant);
  const Shape outer = join({{x.dim(0)}, positions});
  if (mask.defined()) require_shape(mask, join({{x.dim(0), shares, taps}, positions}), "the mask");
  const Tensor columns = graph.compute(join({outer, {taps, x.dim(-1)}}), [&](const Indices& i) {
    const Expr group = i.back() / share;
    Expr value = samples(join({{i[0] * shares + group}, part(i, 1, rank + 2), {i.back() % share}}));
    if (mask.defined()) value = value * mask(join({{i[0], group, i[rank + 1]}, part(i, 1, rank + 1)}));
    return value;
  });
  Window all_taps(1);
  all_taps[0].size = taps.attribute();
  const Tensor sums =
      convolution(reshape(columns, {ir::element_count(outer), taps, x.dim(-1)}),
                  reshape(weights, {weights.dim(0), taps, weights.dim(-1)}), all_taps, groups);
  return reshape(sums, join({outer, {weights.dim(0)}}));
}

}  // namespace ingot::ops
