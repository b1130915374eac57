// Convolutions, dense layers, pools, reductions and resizing.
#include <algorithm>
#include <cmath>

#include "import/tflite/operators.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace ingot::import::tflite {
namespace {

/// Of a tensor of rank 4 that has no empty axis.
int64_t image_size(const Tensor& x, int axis, std::string_view role) {
  ops::require_rank(x, 4, role);
  if (ir::element_count(x.shape()).is(0)) refuse("{} is empty", role);
  return ops::fixed(x.dim(axis), role);
}

template <class Options>
ops::Window window_of(const Options& options, int64_t height, int64_t width, const Shape& image) {
  ops::Window window = {{height, options.stride_h()}, {width, options.stride_w()}};
  if constexpr (requires { options.dilation_h(); }) {
    window[0].dilation = options.dilation_h();
    window[1].dilation = options.dilation_w();
  }
  if (options.padding() != schema::Padding::SAME && options.padding() != schema::Padding::VALID) {
    refuse("the padding is of unknown kind {}", static_cast<int>(options.padding()));
  }
  for (int k = 1; ops::WindowAxis & axis : window) {
    if (axis.size < 1 || axis.stride < 1 || axis.dilation < 1) {
      refuse("the window has size {}, stride {} and dilation {}, but all must be positive", axis.size,
             axis.stride, axis.dilation);
    }
    ops::require_valid({axis.span()});
    if (options.padding() == schema::Padding::SAME) axis.pad_same(image[k], true);
    ++k;
  }
  return window;
}

template <class Options>
ops::Window filter_window(const Options& options, const Tensor& filter, const Shape& image) {
  return window_of(options, image_size(filter, 1, "the filter"), image_size(filter, 2, "the filter"), image);
}

Tensor bias_of(const Layer& layer, int position) {
  return layer.has_input(position) ? ops::reshape(layer.input(position), {-1}) : Tensor();
}

Tensor finish_floats(const Tensor& sums, const Tensor& bias, schema::Activation activation) {
  return activate(bias.defined() ? ops::add_bias(sums, bias) : sums, activation);
}

/// `filter` is [outputs, height, width, inputs of one group].
template <class Options>
Tensor convolve(const Layer& layer, const Tensor& filter) {
  const auto& options = layer.options<Options>();
  const int64_t channels = image_size(layer.input(), 3, "the input");
  const int64_t groups = std::max<int64_t>(channels / image_size(filter, 3, "the filter"), 1);
  const ops::Window window = filter_window(options, filter, layer.input().shape());
  if (layer.is_8_bit()) {
    return ops::quantized_convolution(layer.quantized(), layer.weights(1, filter, bias_of(layer, 2)), window,
                                      groups, layer.output_encoding(options.activation()));
  }
  return finish_floats(ops::convolution(layer.floats(), filter, window, groups), bias_of(layer, 2),
                       options.activation());
}

Tensor convolution(const Layer& layer) { return convolve<schema::Conv>(layer, layer.input(1)); }

Tensor swap_filter_channels(const Tensor& filter) {
  ops::require_rank(filter, 4, "the filter");
  return ops::transpose(filter, {3, 1, 2, 0});
}

Tensor depthwise_convolution(const Layer& layer) {
  const Tensor filter = swap_filter_channels(layer.input(1));
  if (!filter.dim(3).is(1))
    refuse("the filter has shape {}, which must start with 1", ir::to_string(layer.input(1).shape()));
  return convolve<schema::DepthwiseConv>(layer, filter);
}

Tensor transposed_convolution(const Layer& layer) {
  const auto& options = layer.options<schema::TransposeConv>();
  const Shape shape = ir::to_shape(layer.integers(0));
  ops::require_valid(shape);
  if (shape.size() != 4) refuse("the output shape {} needs rank 4", ir::to_string(shape));
  const Tensor filter = swap_filter_channels(layer.input(1));
  // The padding is that of the convolution which leads back from the output.
  ops::Window window = filter_window(options, filter, shape);
  for (int k = 1; ops::WindowAxis & axis : window) {
    const int64_t input = image_size(layer.input(2), k, "the input");
    const Expr back = (shape[k] + axis.pad_before + axis.pad_after - axis.size) / axis.stride + 1;
    if (back != input) {
      refuse("an input of shape {} cannot give an output of shape {}", ir::to_string(layer.input(2).shape()),
             ir::to_string(shape));
    }
    axis.pad_after = (input - 1) * axis.stride + axis.size - axis.pad_before - shape[k++];
  }
  if (layer.is_8_bit(2)) {
    return ops::quantized_transposed_convolution(layer.quantized(2),
                                                 layer.weights(1, filter, bias_of(layer, 3)), window,
                                                 layer.output_encoding(options.activation()));
  }
  return finish_floats(ops::transposed_convolution(layer.floats(2), filter, window, 1), bias_of(layer, 3),
                       options.activation());
}

Tensor transposed_matrices(const Tensor& x, bool wanted = true) {
  ops::require_min_rank(x, 2, "an operand");
  ops::Axes order = ops::axis_range(0, x.rank());
  if (wanted) std::swap(order[x.rank() - 2], order.back());
  return ops::transpose(x, order);
}

Tensor fully_connected(const Layer& layer) {
  const auto& options = layer.options<schema::FullyConnected>();
  if (options.shuffled_weights()) ops::unsupported("the shuffled format of weights");
  ops::require_rank(layer.input(1), 2, "the weight tensor");
  const Tensor matrix = transposed_matrices(layer.input(1));
  const Tensor& x = layer.is_8_bit() ? layer.input() : layer.floats();
  const Tensor rows = options.keep_dims() && x.rank() > 1 ? x : ops::reshape(x, {-1, matrix.dim(0)});
  const Tensor result =
      layer.is_8_bit() ? ops::quantized_matmul({rows, layer.quantized().encoding},
                                               layer.weights(1, matrix, bias_of(layer, 2)),
                                               layer.output_encoding(options.activation()))
                       : finish_floats(ops::matmul(rows, matrix), bias_of(layer, 2), options.activation());
  return options.keep_dims() && x.rank() == 1 ? ops::reshape(result, {matrix.dim(1)}) : result;
}

Tensor batch_matmul(const Layer& layer) {
  const auto& options = layer.options<schema::BatchMatMul>();
  const Tensor b = transposed_matrices(layer.input(1), options.transpose_b());
  if (!layer.is_8_bit()) return ops::matmul(transposed_matrices(layer.floats(), options.transpose_a()), b);
  const ops::Quantized a{transposed_matrices(layer.input(), options.transpose_a()),
                         layer.quantized().encoding};
  const ops::Encoding right = layer.quantized(1).encoding;
  return ops::quantized_matmul(a, {b, {right.scale}, right.zero_point}, layer.output_encoding());
}

Operator pool(ir::Op reducer) {
  return [=](const Layer& layer) {
    const auto& options = layer.options<schema::Pool>();
    ops::require_rank(layer.input(), 4, "the input");
    const ops::Window window = window_of(options, options.height(), options.width(), layer.input().shape());
    const bool average = reducer == ir::Op::Add;
    if (layer.is_8_bit()) {
      const auto quantized = average ? ops::quantized_average_pool : ops::quantized_max_pool;
      return quantized(layer.input(0, {layer.output_type()}), window,
                       layer.output_encoding(options.activation()));
    }
    const Tensor& x = layer.floats();
    return activate(average ? ops::average_pool(x, window, false) : ops::pool(x, reducer, window),
                    options.activation());
  };
}

Tensor softmax(const Layer& layer) {
  const float beta = layer.options<schema::Softmax>().beta();
  if (!layer.is_8_bit()) {
    const Tensor& x = layer.floats();
    return ops::softmax(beta == 1 ? x : ops::map(x, [&](const Expr& value) { return value * beta; }),
                        {ops::to_axis(-1, x.rank())});
  }
  const ops::Encoding output = layer.output_encoding();
  if (std::abs(output.scale * 256 - 1) > 0.01 || output.zero_point != ir::range_of(output.dtype).min) {
    refuse("the output has scale {} and zero point {}, but needs 1/256 and {}", output.scale,
           output.zero_point, ir::range_of(output.dtype).min);
  }
  return ops::quantized_softmax(layer.quantized(), beta);
}

Tensor log_softmax(const Layer& layer) {
  return ops::log_softmax(layer.floats(), {ops::to_axis(-1, layer.input().rank())});
}

Operator reduction(const std::function<Tensor(const Layer&, const ops::Axes&)>& reduce) {
  return [=](const Layer& layer) {
    ops::Axes axes;
    for (const int64_t given : layer.integers(1)) {
      if (layer.input().rank() == 0) break;
      if (const int axis = ops::to_axis(given, layer.input().rank()); !ops::has_axis(axes, axis))
        axes.push_back(axis);
    }
    const Tensor result = reduce(layer, axes);
    return layer.options<schema::Reducer>().keep_dims() ? result : ops::squeeze(result, axes);
  };
}

const Tensor& numbers(const Layer& layer) { return layer.input(0, {DType::F32, DType::I32, DType::I64}); }

/// The input of an operator that only compares, for which the stored integers will do.
const Tensor& ordered(const Layer& layer) { return layer.is_8_bit() ? layer.input() : numbers(layer); }

Tensor mean(const Layer& layer, const ops::Axes& axes) {
  if (layer.is_8_bit()) return ops::quantized_mean(layer.quantized(), axes, layer.output_encoding());
  return ops::mean(numbers(layer), axes);
}

Tensor sum(const Layer& layer, const ops::Axes& axes) {
  if (layer.is_8_bit()) return ops::quantized_sum(layer.quantized(), axes, layer.output_encoding());
  return ops::reduce(numbers(layer), ir::Op::Add, axes);
}

Operator plain_reduction(ir::Op reducer, const Tensor& (*operand)(const Layer&)) {
  return reduction(
      [=](const Layer& layer, const ops::Axes& axes) { return ops::reduce(operand(layer), reducer, axes); });
}

Operator position_of(ir::Op extreme) {
  return [=](const Layer& layer) {
    const int axis = ops::to_axis(layer.integer(1), layer.input().rank());
    const Tensor positions =
        ops::squeeze(ops::position_of(extreme, ordered(layer), axis, ops::Tie::First), {axis});
    return layer.output_type() == DType::I32 ? ops::cast(DType::I32, positions) : positions;
  };
}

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
  const Tensor& x = layer.input(0, {DType::F32, DType::I8, DType::U8});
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

OperatorTable layer_operators() {
  return {
      {"ARG_MAX", position_of(ir::Op::Max)},
      {"ARG_MIN", position_of(ir::Op::Min)},
      {"AVERAGE_POOL_2D", pool(ir::Op::Add)},
      {"BATCH_MATMUL", batch_matmul},
      {"CONV_2D", convolution},
      {"DEPTHWISE_CONV_2D", depthwise_convolution},
      {"FULLY_CONNECTED", fully_connected},
      {"LOG_SOFTMAX", log_softmax},
      {"MAX_POOL_2D", pool(ir::Op::Max)},
      {"MEAN", reduction(mean)},
      {"REDUCE_MAX", plain_reduction(ir::Op::Max, ordered)},
      {"REDUCE_MIN", plain_reduction(ir::Op::Min, ordered)},
      {"REDUCE_PROD", plain_reduction(ir::Op::Mul, numbers)},
      {"RESIZE_BILINEAR", resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
      {"SOFTMAX", softmax},
      {"SUM", reduction(sum)},
      {"TRANSPOSE_CONV", transposed_convolution},
  };
}

}  // namespace ingot::import::tflite
