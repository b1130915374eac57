#include "ops/regions.h"

#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/sizes.h"

namespace ingot::ops {
namespace {

using ir::Op;

constexpr int64_t kMostSamples = 1 << 15;

/// The largest of some int32 counts, as a dimension.
Expr most_of(const Tensor& counts, int64_t limit) {
  const Expr largest = reduce(counts, Op::Max, axis_range(0, counts.rank()))(Indices(counts.rank(), 0));
  return to_size(counts.graph(), max(largest, 0), {0, limit});
}

Shape pooled_shape(const Tensor& x, const Regions& regions) {
  require_rank(x, 4, "the input");
  require_rank(regions.images, 1, "the list of images");
  require_shape(regions.corners, {regions.images.dim(0), 4}, "the tensor of regions");
  require(x.graph(), (x.dim(1) > 0) & (x.dim(2) > 0) & (regions.bins[0] > 0) & (regions.bins[1] > 0),
          "the image or the result has no pixels");
  Shape shape = join({regions.images.shape(), regions.bins, {x.dim(3)}});
  require_valid(shape);
  return shape;
}

/// A region's first coordinate along axis 0 (down) or 1 (across), and its distance to the last.
std::pair<Expr, Expr> span_of(const Regions& regions, const Expr& region, int axis) {
  const Expr start = regions.corners({region, 1 - axis});
  return {start, regions.corners({region, 3 - axis}) - start};
}

Expr pixel(const Tensor& x, const Regions& regions, const Indices& i, const Expr& row, const Expr& column) {
  return x({safe_index(regions.images({i[0]}), x.dim(0)), clamped_index(row, x.dim(1)),
            clamped_index(column, x.dim(2)), i[3]});
}

/// All regions have as many samples as each other.
Tensor align_alike(const Tensor& x, const Regions& regions, const Alignment& how) {
  ir::Graph& graph = x.graph();
  const Shape shape = pooled_shape(x, regions);
  const auto real = [&](const Expr& value) { return ir::cast(x.dtype(), value); };
  std::array<Tensor, 2> sides;
  std::array<Tensor, 2> counts;
  Shape samples;
  for (int axis = 0; axis < 2; ++axis) {
    sides[axis] = graph.compute({shape[0]}, [&](const Indices& i) {
      const Expr length = span_of(regions, i[0], axis).second;
      return (how.at_least_a_pixel ? max(length, 1) : length) / real(regions.bins[axis]);
    });
    counts[axis] = map(sides[axis], [&](const Expr& side) {
      return ir::cast(DType::I32, how.samples > 0 ? how.samples : max(ceil(side), 0));
    });
    samples.push_back(how.samples > 0 ? how.samples : most_of(counts[axis], kMostSamples));
  }
  const Tensor totals = graph.reduce(shape, how.reducer, samples, [&](const Indices& i, const Indices& r) {
    std::array<Expr, 2> low;
    std::array<Expr, 2> fraction;
    Expr is_inside = ir::bool_const(true);
    for (int axis = 0; axis < 2; ++axis) {
      const Expr side = sides[axis]({i[0]});
      const Expr count = counts[axis]({i[0]});
      const Expr at = span_of(regions, i[0], axis).first + real(i[axis + 1]) * side +
                      (real(r[axis]) + 0.5) * side / real(count);
      const Expr near = clamp(at, 0, real(x.dim(axis + 1) - 1));
      low[axis] = ir::cast(DType::I32, near);
      fraction[axis] = near - real(low[axis]);
      is_inside = is_inside & (at >= -1) & (at <= real(x.dim(axis + 1)));
    }
    const auto corner = [&](int down, int across) {
      return (down == 1 ? fraction[0] : 1 - fraction[0]) * (across == 1 ? fraction[1] : 1 - fraction[1]) *
             pixel(x, regions, i, low[0] + down, low[1] + across);
    };
    const auto both = [&](const Expr& a, const Expr& b) { return ir::apply(how.reducer, {a, b}); };
    const Expr value = both(both(corner(0, 0), corner(0, 1)), both(corner(1, 0), corner(1, 1)));
    return select(is_inside, value, 0);
  });
  return graph.compute(shape, [&](const Indices& i) {
    const Expr count = real(counts[0]({i[0]})) * real(counts[1]({i[0]}));
    return select(count > 0, how.reducer == Op::Add ? totals(i) / count : totals(i), 0);
  });
}

}  // namespace

Tensor align_regions(const Tensor& x, const Regions& regions, const Alignment& how) {
  if (how.samples > 0) return align_alike(x, regions, how);
  const auto align_one = [&](const Expr& region, const std::vector<Tensor>&) {
    const auto only = [&](const Tensor& all) { return unsqueeze(slice_at(all, 0, region), {0}); };
    const Tensor pooled = align_alike(x, {only(regions.images), only(regions.corners), regions.bins}, how);
    return ir::Graph::Iteration{.stacked = {slice_at(pooled, 0, 0)}};
  };
  return x.graph().loop(pooled_shape(x, regions).front(), {}, {}, align_one).front();
}

// Bins differ in size. All are reduced over the largest, with the excess masked.
Tensor max_pool_regions(const Tensor& x, const Regions& regions) {
  ir::Graph& graph = x.graph();
  const Shape shape = pooled_shape(x, regions);
  std::array<Tensor, 2> firsts;
  std::array<Tensor, 2> lengths;
  for (int axis = 0; axis < 2; ++axis) {
    const auto edges = [&](int end, Expr (*to_whole)(const Expr&)) {
      return graph.compute({shape[0], regions.bins[axis]}, [&](const Indices& i) {
        const auto [start, distance] = span_of(regions, i[0], axis);
        const Expr side = max(distance + 1, 1) / ir::cast(start.dtype(), regions.bins[axis]);
        const Expr edge = start + to_whole(ir::cast(start.dtype(), i[1] + end) * side);
        return clamp(ir::cast(DType::I32, edge), 0, ir::cast(DType::I32, x.dim(axis + 1)));
      });
    };
    firsts[axis] = edges(0, ir::floor);
    lengths[axis] = map(edges(1, ir::ceil), firsts[axis], std::minus());
  }
  const Shape most = {most_of(lengths[0], kMaxDimension), most_of(lengths[1], kMaxDimension)};
  const auto holds = [&](const Indices& i, const Indices& r) {
    return (ir::cast(DType::I32, r[0]) < lengths[0]({i[0], i[1]})) &
           (ir::cast(DType::I32, r[1]) < lengths[1]({i[0], i[2]}));
  };
  const Tensor largest = graph.reduce(shape, Op::Max, most, [&](const Indices& i, const Indices& r) {
    const auto at = [&](int axis) {
      return firsts[axis]({i[0], i[axis + 1]}) + ir::cast(DType::I32, r[axis]);
    };
    return select(holds(i, r), pixel(x, regions, i, at(0), at(1)), ir::lowest(x.dtype()));
  });
  return graph.compute(shape, [&](const Indices& i) { return select(holds(i, {0, 0}), largest(i), 0); });
}

}  // namespace ingot::ops
