#include "ops/quantized_layers.h"

#include <bit>
#include <cmath>

#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace ingot::ops {
namespace {

Expr to_int32(const Expr& x) { return ir::cast(DType::I32, x); }

/// The weights less their zero point, as int8 if that holds them.
Tensor centered(const QuantizedWeights& weights) {
  const DType stored = weights.tensor.dtype();
  if (stored != DType::U8 && weights.zero_point == 0) return weights.tensor;
  const DType dtype = stored == DType::U8 && weights.zero_point == 128 ? DType::I8 : DType::I16;
  return map(weights.tensor,
             [&](const Expr& w) { return ir::cast(dtype, to_int32(w) - weights.zero_point); });
}

/// `product_type` is the precision in which the two operands' scales are multiplied.
std::vector<Multiplier> multipliers_of(const Quantized& x, const QuantizedWeights& weights,
                                       const Encoding& output, DType product_type) {
  std::vector<Multiplier> multipliers;
  for (const float scale : weights.scales) {
    const double product =
        product_type == DType::F32 ? x.encoding.scale * scale : double{x.encoding.scale} * scale;
    multipliers.push_back(Multiplier::of(product / output.scale));
  }
  return multipliers;
}

void require_channels(const Tensor& x, const QuantizedWeights& weights, const Expr& channels) {
  if (weights.scales.size() != 1 && Expr(weights.scales.size()) != channels) {
    refuse("the weights have {} scales for {} channels", weights.scales.size(), to_string(channels));
  }
  if (!weights.bias.defined()) return;
  if (weights.bias.dtype() != DType::I32 && (weights.bias.dtype() != DType::I64 || x.dtype() != DType::I16))
    unsupported("a {} bias for {} operands", name_of(weights.bias.dtype()), name_of(x.dtype()));
  require_shape(weights.bias, {channels}, "the bias");
}

/// Turns sums of x * w into the real sums, in steps. Since sum((x - zero) * w) = sum(x * w) - zero * sum(w),
/// the input's zero point joins the bias. `weight_sums` broadcasts against `sums`.
ir::ElementFunction biased(const Tensor& sums, const Tensor& weight_sums, int zero_point,
                           const Tensor& bias) {
  const DType dtype = bias.defined() ? bias.dtype() : sums.dtype();
  Tensor offsets = bias;
  if (zero_point != 0) {
    offsets = sums.graph().compute(weight_sums.shape(), [&](const Indices& i) {
      return (bias.defined() ? bias({i.back()}) : ir::int_const(dtype, 0)) -
             ir::cast(dtype, weight_sums(i)) * zero_point;
    });
  }
  return [sums, offsets, dtype](const Indices& i) {
    const Expr sum = ir::cast(dtype, sums(i));
    return offsets.defined()
               ? sum + offsets(broadcast_indices(sums.graph(), i, offsets.shape(), sums.shape()))
               : sum;
  };
}

Tensor convolve(const Quantized& x, const Tensor& weights, const Window& window, int64_t groups,
                const Tensor& bias, const std::vector<Multiplier>& multipliers, const Encoding& output) {
  const Tensor sums = convolution(x.tensor, weights, window, groups, x.encoding.zero_point);
  const Tensor weight_sums = sums.graph().reduce(
      {weights.dim(0)}, ir::Op::Add, tail(weights.shape(), 1),
      [&](const Indices& i, const Indices& r) { return to_int32(weights(join({i, r}))); });
  return requantize(sums.graph(), sums.shape(), biased(sums, weight_sums, x.encoding.zero_point, bias),
                    multipliers, output);
}

DType convolution_product_type(const Quantized& x) {
  return x.encoding.dtype == DType::U8 ? DType::F32 : DType::F64;
}

/// The sums of a matmul, in steps.
struct Products {
  Shape shape;
  ir::ElementFunction total;

  Products(const Quantized& x, const QuantizedWeights& weights) {
    require_min_rank(x.tensor, 2, "the left operand");
    require_min_rank(weights.tensor, 2, "the right operand");
    require_channels(x.tensor, weights, weights.tensor.dim(-1));
    const Tensor matrices = centered(weights);
    const Tensor sums = matmul(x.tensor, matrices);
    shape = sums.shape();
    total = biased(sums, reduce(matrices, ir::Op::Add, {matrices.rank() - 2}, to_int32),
                   x.encoding.zero_point, weights.bias);
  }
};

int64_t count_along(const Tensor& x, const Axes& axes) {
  int64_t count = 1;
  for (const int axis : axes) count *= fixed(x.dim(axis), "a reduced dimension");
  return count;
}

Tensor scaled_sum(const Quantized& x, const Axes& axes, const Multiplier& multiplier,
                  const Encoding& output) {
  const Tensor sums = reduce(x.tensor, ir::Op::Add, axes, to_int32);
  const Expr zeros = int32(count_along(x.tensor, axes) * x.encoding.zero_point);
  return requantize(
      sums.graph(), sums.shape(), [&](const Indices& i) { return sums(i) - zeros; }, {multiplier}, output);
}

/// The two source positions of a resized one, and the second's share: in 1024ths, but for uint8,
/// which TFLite resizes in float, as a float32 whose every rounding counts.
struct Neighbours {
  Expr first;
  Expr second;
  Expr share;

  Neighbours(DType dtype, const Expr& position, int64_t input, int64_t output, Coordinates coordinates) {
    const int64_t ends = coordinates == Coordinates::AlignCorners && output > 1 ? 1 : 0;
    const bool halves = coordinates == Coordinates::HalfPixel;
    if (dtype == DType::U8) {
      const double step = static_cast<float>(input - ends) / static_cast<float>(output - ends);
      const Expr place = ir::cast(DType::F32, position);
      const Expr source = halves ? (place + 0.5) * step - 0.5 : place * step;
      first = clamp(ir::cast(DType::Index, floor(source)), 0, input - 1);
      second = clamp(ir::cast(DType::Index, ceil(source)), 0, input - 1);
      share = source - ir::cast(DType::F32, first);
      return;
    }
    const int64_t step = (1024 * (input - ends) + (output - ends) / 2) / (output - ends);
    const Expr source = position * step + (halves ? step / 2 - 512 : 0);
    first = clamp(source / 1024, 0, input - 1);
    second = clamp(ceil_div(source, 1024), 0, input - 1);
    share = to_int32(source % 1024);
  }

  Expr blend(const Unary& sample) const {
    const Expr weight = ir::cast(sample(first).dtype(), share);
    return sample(first) * (1024 - weight) + sample(second) * weight;
  }
};

}  // namespace

Tensor quantized_convolution(const Quantized& x, const QuantizedWeights& weights, const Window& window,
                             int64_t groups, const Encoding& output) {
  require_channels(x.tensor, weights, weights.tensor.dim(0));
  return convolve(x, centered(weights), window, groups, weights.bias,
                  multipliers_of(x, weights, output, convolution_product_type(x)), output);
}

Tensor quantized_transposed_convolution(const Quantized& x, const QuantizedWeights& weights,
                                        const Window& window, const Encoding& output) {
  const Expr channels = weights.tensor.dim(-1);
  require_channels(x.tensor, weights, channels);
  const std::vector<Multiplier> multipliers = multipliers_of(x, weights, output, convolution_product_type(x));
  return transposed_convolution(
      x.tensor, centered(weights), window, 1, [&](const Tensor& taps, const Window& phased) {
        const int64_t repeats = fixed(taps.dim(0) / channels, "a stride");
        std::vector<Multiplier> repeated = multipliers;
        for (int64_t k = 1; k < repeats && multipliers.size() > 1; ++k) {
          repeated.insert(repeated.end(), multipliers.begin(), multipliers.end());
        }
        const Tensor bias = weights.bias.defined() ? tile(weights.bias, {repeats}) : Tensor();
        return convolve(x, taps, phased, 1, bias, repeated, output);
      });
}

Tensor quantized_matmul(const Quantized& x, const QuantizedWeights& weights, const Encoding& output) {
  const bool one_scale = weights.scales.size() == 1;
  if (x.encoding.dtype == DType::U8 && one_scale) {  // which TFLite scales in double, rounding once
    const Products products(x, weights);
    const double scale = double{x.encoding.scale} * weights.scales.front() / output.scale;
    return x.tensor.graph().compute(products.shape, [&](const Indices& i) {
      return output.stored(round_to_steps(ir::cast(DType::F64, products.total(i)) * scale));
    });
  }
  return quantized_matmul(x, weights, multipliers_of(x, weights, output, one_scale ? DType::F32 : DType::F64),
                          output);
}

Tensor quantized_matmul(const Quantized& x, const QuantizedWeights& weights,
                        const std::vector<Multiplier>& multipliers, const Encoding& output) {
  const Products products(x, weights);
  return requantize(x.tensor.graph(), products.shape, products.total, multipliers, output);
}

Tensor dynamic_range_matmul(const Tensor& x, const QuantizedWeights& weights, bool asymmetric) {
  require_min_rank(x, 2, "the left operand");
  require_rank(weights.tensor, 2, "the weight tensor");
  require_channels(x, weights, weights.tensor.dim(1));
  ir::Graph& graph = x.graph();
  const int last = x.rank() - 1;
  const auto reach = [&](const Unary& distance) {
    return reduce(x, ir::Op::Max, {last}, [&](const Expr& real) { return max(distance(real), 0); });
  };
  const Tensor above = asymmetric ? reach(std::identity()) : reach(ir::abs);
  const Tensor below = asymmetric ? reach(std::negate()) : above;
  const Tensor step =
      map(above, below, [&](const Expr& a, const Expr& b) { return (a + b) / (asymmetric ? 255 : 254); });
  const Tensor inverse = map(step, [](const Expr& size) { return select(size > 0, 1 / size, 0); });
  const Tensor zero = map(below, inverse, [&](const Expr& distance, const Expr& factor) {
    return asymmetric ? round_to_steps(distance * factor - 128) : int32(0);
  });
  const Tensor stored = map(x, inverse, zero, [](const Expr& real, const Expr& factor, const Expr& offset) {
    return Encoding().narrowed(round_to_steps(real * factor + ir::cast(DType::F32, offset)));
  });
  const Tensor steps =
      map(matmul(stored, weights.tensor), zero, reduce(weights.tensor, ir::Op::Add, {0}, to_int32),
          [](const Expr& sum, const Expr& offset, const Expr& total) { return sum - offset * total; });
  const Tensor scales =
      graph.constant(DType::F32, {weights.scales.size()}, Bytes::own(std::vector(weights.scales)));
  return map(steps, step, scales, [](const Expr& count, const Expr& a, const Expr& b) {
    return ir::cast(DType::F32, count) * (a * b);
  });
}

Tensor quantized_average_pool(const Tensor& x, const Window& window, const Encoding& output) {
  const Tensor sums = pool(x, ir::Op::Add, window, to_int32);
  return x.graph().compute(sums.shape(), [&](const Indices& i) {
    const Expr count = to_int32(window_count(x, window, tail(i, 1), false));
    const Expr half = count >> 1;
    return output.narrowed((sums(i) + select(sums(i) > 0, half, -half)) / count);
  });
}

Tensor quantized_max_pool(const Tensor& x, const Window& window, const Encoding& output) {
  return map(pool(x, ir::Op::Max, window),
             [&](const Expr& largest) { return output.narrowed(to_int32(largest)); });
}

Tensor quantized_sum(const Quantized& x, const Axes& axes, const Encoding& output) {
  return scaled_sum(x, axes, Multiplier::of(double{x.encoding.scale} / output.scale), output);
}

Tensor quantized_mean(const Quantized& x, const Axes& axes, const Encoding& output) {
  const int64_t count = std::max<int64_t>(count_along(x.tensor, axes), 1);
  const auto [significand, exponent] = Multiplier::of(double{x.encoding.scale} / output.scale);
  const int bits = std::min({static_cast<int>(std::bit_width<uint64_t>(count)) - 1, 32, 31 + exponent});
  return scaled_sum(x, axes, {static_cast<int32_t>((int64_t{significand} << bits) / count), exponent - bits},
                    output);
}

Tensor quantized_resize(const Tensor& x, int64_t height, int64_t width, Coordinates coordinates) {
  const Shape shape = {x.dim(0), height, width, x.dim(3)};
  require_valid(shape);
  return x.graph().compute(shape, [&](const Indices& i) {
    const Neighbours rows(x.dtype(), i[1], fixed(x.dim(1), "the height"), height, coordinates);
    const Neighbours columns(x.dtype(), i[2], fixed(x.dim(2), "the width"), width, coordinates);
    if (x.dtype() == DType::U8) {
      const auto corner = [&](bool below, bool right) {
        const Expr sample =
            x({i[0], below ? rows.second : rows.first, right ? columns.second : columns.first, i[3]});
        return ir::cast(DType::F32, sample) * (below ? rows.share : 1 - rows.share) *
               (right ? columns.share : 1 - columns.share);
      };
      return ir::cast(DType::U8, corner(false, false) + corner(true, false) + corner(false, true) +
                                     corner(true, true) + 0.5);
    }
    const Expr blended = rows.blend([&](const Expr& row) {
      const Expr line =
          columns.blend([&](const Expr& column) { return to_int32(x({i[0], row, column, i[3]})); });
      return x.dtype() == DType::I16 ? ir::cast(DType::I64, line) : line;
    });
    if (x.dtype() == DType::I8) return ir::cast(x.dtype(), rounding_shift(blended, 20));
    return ir::cast(x.dtype(), (blended + (1 << 19) - ir::cast(DType::I64, blended < 0)) >> 20);
  });
}

}  // namespace ingot::ops
