// Resizing images.
#include <algorithm>
#include <cmath>

#include "import/tflite/operators.h"
#include "import/tflite/operators/layers.h"
#include "ops/indexing.h"

namespace ingot::import::tflite {
namespace {

/// The new height and width, by axis.
std::map<int, int64_t> new_sizes(const Layer& layer) {
  const std::vector<int64_t> sizes = layer.integers(1);
  if (sizes.size() != 2 || sizes[0] < 1 || sizes[1] < 1)
    refuse("[{}] is not a height and a width", fmt::join(sizes, ", "));
  ops::require_valid(ir::to_shape(sizes));
  image_size(layer.input(), 0, "the input");
  return {{1, sizes[0]}, {2, sizes[1]}};
}

Tensor resize_bilinear(const Layer& layer) {
  const auto& options = layer.options<schema::ResizeBilinear>();
  if (options.align_corners() && options.half_pixel_centers())
    refuse("it has both align_corners and half_pixel_centers");
  using enum ops::Coordinates;
  const ops::Coordinates coordinates = options.align_corners()        ? AlignCorners
                                       : options.half_pixel_centers() ? HalfPixel
                                                                      : Asymmetric;
  const std::map<int, int64_t> sizes = new_sizes(layer);
  const Tensor& x = layer.input(0, {DType::F32, DType::I8, DType::U8, DType::I16});
  if (x.dtype() != DType::F32) return ops::quantized_resize(x, sizes.at(1), sizes.at(2), coordinates);
  Tensor result = x;
  for (const auto& [axis, size] : sizes) {
    result = ops::resize(result, axis, size, {size, x.dim(axis)}, {ops::Interpolation::Linear, coordinates});
  }
  return result;
}

// TFLite finds the nearest element in float32, and so not always where exact arithmetic would.
Tensor resize_nearest(const Layer& layer) {
  constexpr int64_t kMaxSize = 1 << 20;
  const auto& options = layer.options<schema::ResizeNearest>();
  Tensor result = layer.input();
  for (const auto& [axis, size] : new_sizes(layer)) {
    if (size > kMaxSize) ops::unsupported("resizing to over {} elements", kMaxSize);
    const int64_t input = image_size(result, axis, "the input");
    const int64_t ends = options.align_corners() && size > 1 ? 1 : 0;
    const float step = static_cast<float>(input - ends) / static_cast<float>(size - ends);
    std::vector<int32_t> sources;
    bool repeats_evenly = size % input == 0;
    for (int64_t k = 0; k < size; ++k) {
      const float position = (static_cast<float>(k) + (options.half_pixel_centers() ? 0.5F : 0)) * step;
      sources.push_back(
          std::min<int64_t>(options.align_corners() ? std::round(position) : position, input - 1));
      repeats_evenly = repeats_evenly && sources.back() == k * input / size;
    }
    result =
        repeats_evenly
            ? ops::resize(result, axis, size, {size / input, 1}, {})
            : ops::gather(result, result.graph().constant(DType::I32, {size}, Bytes::own(std::move(sources))),
                          axis, layer.known());
  }
  return result;
}

}  // namespace

OperatorTable resize_operators() {
  return {
      {"RESIZE_BILINEAR", resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
  };
}

}  // namespace ingot::import::tflite
