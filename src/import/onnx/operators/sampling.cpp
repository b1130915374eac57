// Operators that read an image where a grid or a list of regions says.
#include "ops/sampling.h"

#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/regions.h"
#include "ops/scalar.h"

namespace ingot::import::onnx {
namespace {

using ops::Interpolation;
using ops::PadMode;

/// A grid lists its coordinates from the innermost axis outwards. This is the entry of `list` for one of
/// them.
Expr for_coordinate(const Expr& coordinate, const std::vector<Expr>& list) {
  Expr entry = list.back();
  for (size_t k = 1; k < list.size(); ++k) entry = select(coordinate >= k, list[list.size() - 1 - k], entry);
  return entry;
}

Tensor grid_sample(Node& node) {
  const auto filter = node.choice<Interpolation>("mode", {{"linear", Interpolation::Linear},
                                                          {"bilinear", Interpolation::Linear},
                                                          {"nearest", Interpolation::Nearest},
                                                          {"cubic", Interpolation::Cubic},
                                                          {"bicubic", Interpolation::Cubic}});
  const Tensor x = filter == Interpolation::Nearest ? node.input(0) : node.real(0);
  const Tensor grid = node.real(1);
  ops::require_min_rank(x, 3, "the input");
  ops::require_rank(grid, x.rank(), "the grid");
  ops::require_shape(grid, ops::replaced(grid.shape(), x.rank() - 1, x.rank() - 2), "the grid");
  const bool by_corners = node.flag("align_corners");
  const Tensor points = node.graph().compute(grid.shape(), [&](const Indices& i) {
    const Expr coordinate = x.rank() - 3 - i.back();
    const Expr size = ir::cast(grid.dtype(), for_coordinate(coordinate, ops::tail(x.shape(), 2)));
    const Expr at = grid(ops::replaced(i, x.rank() - 1, coordinate)) + 1;
    return by_corners ? at / 2 * (size - 1) : (at * size - 1) / 2;
  });
  const auto border = node.choice<PadMode>(
      "padding_mode", {{"zeros", PadMode::Constant},
                       {"border", PadMode::Edge},
                       {"reflection", by_corners ? PadMode::Reflect : PadMode::Symmetric}});
  return ops::to_channels_first(
      ops::sample(ops::to_channels_last(x), points, {.interpolation = filter}, border));
}

Tensor affine_grid(Node& node) {
  const Tensor matrices = node.real(0);
  const Shape image = node.dimensions(1);
  if (image.size() < 3)
    refuse("the size has {} entries, but needs a batch, channels and spatial axes", image.size());
  const int rank = static_cast<int>(image.size()) - 2;
  ops::require_shape(matrices, {image[0], rank, rank + 1}, "the tensor of matrices");
  const int inset = node.flag("align_corners") ? 1 : 0;
  const Shape shape = ops::join({{image[0]}, ops::tail(image, 2), {rank}});
  ops::require_valid(shape);
  return node.graph().compute(shape, [&](const Indices& i) {
    Expr sum = matrices({i[0], i.back(), rank});
    for (int axis = 1; axis <= rank; ++axis) {
      const Expr at = ir::cast(sum.dtype(), 2 * i[axis] + 1 - shape[axis]) /
                      ir::cast(sum.dtype(), max(shape[axis] - inset, 1));
      sum = sum + matrices({i[0], i.back(), rank - axis}) * at;
    }
    return sum;
  });
}

Tensor roi_align(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const bool is_shifted =
      node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
  const double scale = node.real_attribute("spatial_scale", 1);
  const Tensor corners = ops::map(ops::cast(x.dtype(), node.real(1)),
                                  [&](const Expr& at) { return at * scale - (is_shifted ? 0.5 : 0); });
  ops::check_indices(node.input(2), x.dim(0), node.known());
  return ops::to_channels_first(ops::align_regions(
      x, {node.input(2), corners, {node.integer("output_height", 1), node.integer("output_width", 1)}},
      {.reducer = node.choice<ir::Op>("mode", {{"avg", ir::Op::Add}, {"max", ir::Op::Max}}),
       .samples = node.integer("sampling_ratio", 0),
       .at_least_a_pixel = !is_shifted}));
}

Tensor max_roi_pool(Node& node) {
  const Tensor x = ops::to_channels_last(node.real(0));
  const Tensor regions = node.real(1);
  ops::require_rank(regions, 2, "the tensor of regions");
  ops::require_shape(regions, {regions.dim(0), 5}, "the tensor of regions");
  const Shape bins = ir::to_shape(node.integers("pooled_shape"));
  if (bins.size() != 2) refuse("the attribute 'pooled_shape' needs 2 values");
  const double scale = node.real_attribute("spatial_scale", 1);
  const Tensor corners = ops::map(ops::slice(regions, 1, 1, 5), [&](const Expr& at) {
    return floor(abs(at * scale) + 0.5) * ops::sign(at);
  });
  const Tensor images = ops::cast(DType::I32, ops::slice_at(regions, 1, 0));
  ops::check_indices(images, x.dim(0), node.known());
  return ops::to_channels_first(ops::max_pool_regions(x, {images, corners, bins}));
}

}  // namespace

OperatorTable sampling_operators() {
  return {{"GridSample", grid_sample},
          {"AffineGrid", affine_grid},
          {"RoiAlign", {roi_align, "at most 32768 samples along the side of a bin"}},
          {"MaxRoiPool", max_roi_pool}};
}

}  // namespace ingot::import::onnx
