// Reductions and normalisations.
#include "ops/reduction.h"

#include <cmath>

#include "import/tflite/operators.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/quantized_elementwise.h"
#include "ops/quantized_normalization.h"

namespace ingot::import::tflite {
namespace {

/// The result of an operator that allows only one encoding.
Tensor as_output(const Layer& layer, const ops::Quantized& result) {
  const ops::Encoding output = layer.output_encoding();
  const ops::Encoding& needed = result.encoding;
  if (std::abs(output.scale / needed.scale - 1) > 0.01 || output.zero_point != needed.zero_point) {
    refuse("the output has scale {} and zero point {}, but needs 1/{} and {}", output.scale,
           output.zero_point, 1 / needed.scale, needed.zero_point);
  }
  return result.tensor;
}

ops::Quantized bytes(const Layer& layer) {
  return {layer.input(0, {DType::I8, DType::U8}), layer.quantized().encoding};
}

ops::Axes last_axis(const Layer& layer) { return {ops::to_axis(-1, layer.input().rank())}; }

Tensor softmax(const Layer& layer) {
  const float beta = layer.options<schema::Softmax>().beta();
  if (layer.is_quantized()) {
    const DType dtype = layer.output_type() == DType::I16 ? DType::I16 : layer.input().dtype();
    return as_output(layer, ops::quantized_softmax(layer.quantized(), beta, dtype));
  }
  const Tensor& x = layer.floats();
  return ops::softmax(beta == 1 ? x : ops::map(x, [&](const Expr& value) { return value * beta; }),
                      last_axis(layer));
}

Tensor log_softmax(const Layer& layer) {
  if (layer.is_quantized()) return as_output(layer, ops::quantized_log_softmax(bytes(layer)));
  return ops::log_softmax(layer.floats(), last_axis(layer));
}

Tensor l2_normalize(const Layer& layer) {
  if (layer.options<schema::L2Norm>().activation() != schema::Activation::NONE)
    ops::unsupported("a fused activation");
  if (layer.is_quantized()) return as_output(layer, ops::quantized_l2_normalize(bytes(layer)));
  const Tensor squares =
      ops::reduce(layer.floats(), ir::Op::Add, last_axis(layer), [](const Expr& x) { return x * x; });
  return ops::map(layer.floats(), ops::map(squares, [](const Expr& sum) { return 1 / max(sqrt(sum), 1e-6); }),
                  std::multiplies());
}

Tensor local_response_normalize(const Layer& layer) {
  const auto& options = layer.options<schema::LocalResponse>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  ops::require_valid({size});
  return ops::local_response_normalize(layer.floats(), last_axis(layer).front(),
                                       {size, options.alpha(), options.beta(), options.bias()});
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

const Tensor& flags(const Layer& layer) { return layer.input(0, {DType::Bool}); }
const Tensor& numbers(const Layer& layer) { return layer.input(0, {DType::F32, DType::I32, DType::I64}); }

/// The input of an operator that only compares, for which the stored integers will do.
const Tensor& ordered(const Layer& layer) { return layer.is_quantized() ? layer.input() : numbers(layer); }

Tensor mean(const Layer& layer, const ops::Axes& axes) {
  if (layer.is_quantized()) return ops::quantized_mean(layer.quantized(), axes, layer.output_encoding());
  return ops::mean(numbers(layer), axes);
}

Tensor sum(const Layer& layer, const ops::Axes& axes) {
  if (layer.is_quantized()) return ops::quantized_sum(layer.quantized(), axes, layer.output_encoding());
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

Tensor cumulative_sum(const Layer& layer) {
  const auto& options = layer.options<schema::CumulativeSum>();
  const int axis = ops::to_axis(layer.integer(1), layer.input().rank());
  const auto add = [&](const Outputs& x) {
    return ops::cumulative(x[0], ir::Op::Add, axis, {options.exclusive(), options.reverse()});
  };
  return layer.is_quantized() ? ops::quantized_total({bytes(layer)}, add, layer.output_encoding())
                              : add({numbers(layer)});
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"ARG_MAX", position_of(ir::Op::Max)},
      {"ARG_MIN", position_of(ir::Op::Min)},
      {"CUMSUM", cumulative_sum},
      {"L2_NORMALIZATION", l2_normalize},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalize},
      {"LOG_SOFTMAX", log_softmax},
      {"MEAN", reduction(mean)},
      {"REDUCE_ALL", plain_reduction(ir::Op::And, flags)},
      {"REDUCE_ANY", plain_reduction(ir::Op::Or, flags)},
      {"REDUCE_MAX", plain_reduction(ir::Op::Max, ordered)},
      {"REDUCE_MIN", plain_reduction(ir::Op::Min, ordered)},
      {"REDUCE_PROD", plain_reduction(ir::Op::Mul, numbers)},
      {"SOFTMAX", softmax},
      {"SUM", reduction(sum)},
  };
}

}  // namespace ingot::import::tflite
