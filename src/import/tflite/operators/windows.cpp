// Convolutions and pools, with MediaPipe's own.
#include <algorithm>

#include "import/tflite/operators.h"
#include "import/tflite/operators/layers.h"
#include "ops/reduction.h"

namespace ingot::import::tflite {
namespace {

/// Checks the window, and pads it for a tensor of this shape.
ops::Window padded(ops::Window window, schema::Padding padding, const Shape& image) {
  if (padding != schema::Padding::SAME && padding != schema::Padding::VALID) {
    refuse("the padding is of unknown kind {}", static_cast<int>(padding));
  }
  for (int k = 1; ops::WindowAxis & axis : window) {
    if (axis.size < 1 || axis.stride < 1 || axis.dilation < 1) {
      refuse("the window has size {}, stride {} and dilation {}, but all must be positive", axis.size,
             axis.stride, axis.dilation);
    }
    ops::require_valid({axis.span()});
    if (padding == schema::Padding::SAME) axis.pad_same(image[k], true);
    ++k;
  }
  return window;
}

template <class Options>
ops::Window filter_window(const Options& options, const Tensor& filter, const Shape& image) {
  ops::Window window = {{image_size(filter, 1, "the filter"), options.stride_h()},
                        {image_size(filter, 2, "the filter"), options.stride_w()}};
  if constexpr (requires { options.dilation_h(); }) {
    window[0].dilation = options.dilation_h();
    window[1].dilation = options.dilation_w();
  }
  return padded(window, options.padding(), image);
}

/// `filter` is [outputs, height, width, inputs of one group].
template <class Options>
Tensor convolve(const Layer& layer, const Tensor& filter) {
  const auto& options = layer.options<Options>();
  const int64_t channels = image_size(layer.input(), 3, "the input");
  const int64_t groups = std::max<int64_t>(channels / image_size(filter, 3, "the filter"), 1);
  const ops::Window window = filter_window(options, filter, layer.input().shape());
  const Tensor bias = bias_of(layer, 2, options, filter.dim(0));
  if (layer.is_quantized()) {
    return ops::quantized_convolution(layer.quantized(), layer.weights(1, filter, bias), window, groups,
                                      layer.output_encoding(options.activation()));
  }
  return finish_floats(ops::convolution(layer.floats(), filter, window, groups), bias, options.activation());
}

Tensor convolution(const Layer& layer) { return convolve<schema::Conv>(layer, weights_for(layer)); }

Tensor swap_filter_channels(const Tensor& filter) {
  ops::require_rank(filter, 4, "the filter");
  return ops::transpose(filter, {3, 1, 2, 0});
}

Tensor depthwise_convolution(const Layer& layer) {
  const Tensor filter = swap_filter_channels(weights_for(layer));
  if (!filter.dim(3).is(1))
    refuse("the filter has shape {}, which must start with 1", ir::to_string(layer.input(1).shape()));
  return convolve<schema::DepthwiseConv>(layer, filter);
}

Tensor transposed_convolution(const Layer& layer) {
  const auto& options = layer.options<schema::TransposeConv>();
  const Shape shape = ir::to_shape(layer.integers(0));
  ops::require_valid(shape);
  if (shape.size() != 4) refuse("the output shape {} needs rank 4", ir::to_string(shape));
  const Tensor filter = swap_filter_channels(weights_for(layer, 2));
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
  const Tensor bias = bias_of(layer, 3, options, shape[3]);
  if (layer.is_quantized(2)) {
    return ops::quantized_transposed_convolution(layer.quantized(2), layer.weights(1, filter, bias), window,
                                                 layer.output_encoding(options.activation()));
  }
  return finish_floats(ops::transposed_convolution(layer.floats(2), filter, window, 1), bias,
                       options.activation());
}

Tensor volume_convolution(const Layer& layer) {
  const auto& options = layer.options<schema::Conv3D>();
  ops::require_rank(layer.floats(), 5, "the input");
  ops::require_rank(layer.input(1), 5, "the filter");
  const Tensor filter = ops::transpose(layer.real_weights(1), {4, 0, 1, 2, 3});
  const auto size = [&](int axis) { return ops::fixed(filter.dim(axis), "the filter"); };
  const ops::Window window = padded({{size(1), options.stride_d(), options.dilation_d()},
                                     {size(2), options.stride_h(), options.dilation_h()},
                                     {size(3), options.stride_w(), options.dilation_w()}},
                                    options.padding(), layer.input().shape());
  return finish_floats(ops::convolution(layer.floats(), filter, window, 1),
                       bias_of(layer, 2, options, filter.dim(0)), options.activation());
}

ops::Window pool_window(const Layer& layer) {
  const auto& options = layer.options<schema::Pool>();
  ops::require_rank(layer.input(), 4, "the input");
  return padded({{options.height(), options.stride_h()}, {options.width(), options.stride_w()}},
                options.padding(), layer.input().shape());
}

Operator pool(ir::Op reducer) {
  return [=](const Layer& layer) {
    const auto& options = layer.options<schema::Pool>();
    const ops::Window window = pool_window(layer);
    const bool average = reducer == ir::Op::Add;
    if (layer.is_quantized()) {
      const auto quantized = average ? ops::quantized_average_pool : ops::quantized_max_pool;
      return quantized(layer.input(0, {layer.output_type()}), window,
                       layer.output_encoding(options.activation()));
    }
    const Tensor& x = layer.floats();
    return activate(average ? ops::average_pool(x, window, false) : ops::pool(x, reducer, window),
                    options.activation());
  };
}

Tensor l2_pool(const Layer& layer) {
  const Tensor squares = ops::map(layer.floats(), [](const Expr& x) { return x * x; });
  return activate(ops::map(ops::average_pool(squares, pool_window(layer), false), ir::sqrt),
                  layer.options<schema::Pool>().activation());
}

// MediaPipe's options are the structs of TFLite's C interface, which start with the padding and the strides.
// A pool's goes on with its size and activation. Widths come first.

schema::Padding c_padding(int kind) {
  if (kind != 1 && kind != 2) refuse("the padding is of unknown kind {}", kind);
  return kind == 1 ? schema::Padding::SAME : schema::Padding::VALID;
}

Tensor transposed_convolution_with_bias(const Layer& layer) {
  const std::vector<int> options = layer.struct_options(3);
  const Tensor filter = swap_filter_channels(layer.real_weights(1));
  ops::Window window = padded(
      {{image_size(filter, 1, "the filter"), options[2]}, {image_size(filter, 2, "the filter"), options[1]}},
      schema::Padding::VALID, {});
  for (int k = 1; ops::WindowAxis & axis : window) {
    const int64_t input = image_size(layer.input(), k++, "the input");
    if (c_padding(options[0]) == schema::Padding::SAME)
      axis.pad_evenly(std::max<int64_t>(axis.size - 1 - (input - 1) % axis.stride, 0), true);
  }
  return ops::add_bias(ops::transposed_convolution(layer.floats(), filter, window, 1), layer.real_weights(2));
}

/// The second output is the place in its window of each maximum, plus 0.1.
Outputs max_pool_with_places(const Layer& layer) {
  const std::vector<int> options = layer.struct_options(6);
  const Tensor& x = layer.floats();
  ops::require_rank(x, 4, "the input");
  const ops::Window window =
      padded({{options[4], options[2]}, {options[3], options[1]}}, c_padding(options[0]), x.shape());
  const Tensor largest = ops::pool(x, ir::Op::Max, window);
  const Shape taps = {window[0].size, window[1].size};
  const Tensor places =
      x.graph().reduce(largest.shape(), ir::Op::Min, taps, [&](const ir::Indices& i, const ir::Indices& r) {
        ir::Indices at = i;
        for (int k = 0; k < 2; ++k) at[k + 1] = i[k + 1] * window[k].stride + r[k] - window[k].pad_before;
        const Expr is_largest = x.padded(at, ir::lowest(DType::F32)) >= largest(i);
        return ir::cast(DType::F32, select(is_largest, ir::cast(DType::I32, ir::flatten(r, taps)),
                                           ir::cast(DType::I32, ir::element_count(taps) - 1))) +
               0.1;
      });
  return {activate(largest, static_cast<schema::Activation>(options[5])), places};
}

Tensor max_unpool(const Layer& layer) {
  const std::vector<int> options = layer.struct_options(5);
  const Tensor& x = layer.floats();
  const Tensor& places = layer.floats(1);
  ops::require_rank(x, 4, "the input");
  ops::require_shape(places, x.shape(), "the tensor of indices");
  const Shape taps = {options[4], options[3]};
  if (taps != Shape{options[2], options[1]}) ops::unsupported("a stride other than the window's size");
  ops::require_valid(taps);
  const Shape shape = {x.dim(0), x.dim(1) * taps[0], x.dim(2) * taps[1], x.dim(3)};
  ops::require_valid(shape);
  return x.graph().compute(shape, [&](const ir::Indices& i) {
    const ir::Indices source = {i[0], i[1] / taps[0], i[2] / taps[1], i[3]};
    const Expr place = ir::cast(DType::I32, ir::flatten({i[1] % taps[0], i[2] % taps[1]}, taps));
    return select(equal(ir::cast(DType::I32, places(source)), place), x(source), 0);
  });
}

}  // namespace

OperatorTable window_operators() {
  return {
      {"AVERAGE_POOL_2D", pool(ir::Op::Add)},
      {"CONV_2D", convolution},
      {"CONV_3D", volume_convolution},
      {"DEPTHWISE_CONV_2D", depthwise_convolution},
      {"L2_POOL_2D", l2_pool},
      {"MAX_POOL_2D", pool(ir::Op::Max)},
      {"TRANSPOSE_CONV", transposed_convolution},
      {custom_operator("Convolution2DTransposeBias"), transposed_convolution_with_bias},
      {custom_operator("MaxPoolingWithArgmax2D"), max_pool_with_places},
      {custom_operator("MaxUnpooling2D"), {max_unpool, "the stride must be the window's size"}},
  };
}

}  // namespace ingot::import::tflite
