#include <algorithm>
#include <cmath>
#include <numbers>

#include "import/tflite/operators.h"
#include "ops/movement.h"
#include "ops/quantized_elementwise.h"
#include "ops/scalar.h"

namespace ingot::import::tflite {
namespace {

using QuantizedUnary = Tensor (*)(const ops::Quantized&, const ops::Encoding&);
using QuantizedBinary = Tensor (*)(const ops::Quantized&, const ops::Quantized&, const ops::Encoding&);
using Types = std::initializer_list<DType>;

constexpr Types kFloats = {DType::F32};
constexpr Types kNumbers = {DType::F32, DType::F64, DType::I16, DType::I32, DType::I64, DType::U32};
constexpr Types kIntegers = {DType::I8, DType::I16, DType::I32, DType::I64,
                             DType::U8, DType::U16, DType::U32, DType::U64};
constexpr Types kBools = {DType::Bool};

Operator unary(const ops::Unary& function, QuantizedUnary quantized = nullptr, Types types = kFloats) {
  return [=](const Layer& layer) {
    if (quantized != nullptr && layer.is_quantized())
      return quantized(layer.quantized(), layer.output_encoding());
    return ops::map(layer.input(0, types), function);
  };
}

/// For a function that TFLite works out in float even for quantised numbers.
Operator tabulated(const ops::Unary& function) {
  return [=](const Layer& layer) {
    if (layer.is_quantized())
      return ops::quantized_function(layer.quantized(), function, layer.output_encoding());
    return ops::map(layer.floats(), function);
  };
}

Tensor combine(const Layer& layer, const ops::Binary& function, Types types) {
  ops::require_same_type({layer.input(0, types), layer.input(1)});
  return ops::map(layer.input(0), layer.input(1), function);
}

Operator binary(const ops::Binary& function, Types types = kNumbers) {
  return [=](const Layer& layer) { return combine(layer, function, types); };
}

Tensor calculate(const Layer& layer, const ops::Binary& function, QuantizedBinary quantized,
                 schema::Activation activation = schema::Activation::NONE) {
  if (layer.is_quantized()) {
    layer.input(0, {layer.output_type()});
    return quantized(layer.quantized(0), layer.quantized(1), layer.output_encoding(activation));
  }
  return activate(combine(layer, function, kNumbers), activation);
}

template <class Options>
Operator arithmetic(const ops::Binary& function, QuantizedBinary quantized) {
  return [=](const Layer& layer) {
    return calculate(layer, function, quantized, layer.options<Options>().activation());
  };
}

/// The operands and the result share one encoding, so the stored integers are compared.
Operator extreme(ir::Op op) {
  return [=](const Layer& layer) {
    return combine(layer, [=](const Expr& a, const Expr& b) { return ir::apply(op, {a, b}); },
                   {DType::F32, DType::I32, DType::I64, DType::I8, DType::U8, DType::I16});
  };
}

Operator comparison(const ops::Binary& function) {
  return [=](const Layer& layer) {
    ops::require_same_type({layer.input(0), layer.input(1)});
    if (layer.is_quantized() && layer.has_scales(0))
      return ops::quantized_compare(layer.quantized(0), layer.quantized(1), function);
    return ops::map(ops::widened(layer.input(0)), ops::widened(layer.input(1)), function);
  };
}

Tensor add_all(const Layer& layer) {
  const auto add = [](const Outputs& terms) {
    ops::require_same_type(terms);
    Tensor sum = terms.front();
    for (const Tensor& term : std::span(terms).subspan(1)) sum = ops::map(sum, term, std::plus());
    return sum;
  };
  Outputs plain;
  std::vector<ops::Quantized> quantized;
  for (int k = 0; k < std::max(layer.input_count(), 1); ++k)
    layer.is_quantized() ? quantized.push_back(layer.quantized(k))
                         : plain.push_back(layer.input(k, kNumbers));
  return plain.empty() ? ops::quantized_total(quantized, add, layer.output_encoding()) : add(plain);
}

Operator relu(ops::Limits limits) {
  return [=](const Layer& layer) {
    if (!layer.is_quantized()) return activate(layer.floats(), limits);
    ops::Encoding output = layer.output_encoding();
    output.limits = limits;
    return ops::quantized_relu(layer.quantized(), output);
  };
}

Tensor leaky_relu(const Layer& layer) {
  const float slope = layer.options<schema::LeakyRelu>().alpha();
  if (layer.is_quantized())
    return ops::quantized_leaky_relu(layer.quantized(), slope, layer.output_encoding());
  return ops::map(layer.floats(), [&](const Expr& x) { return ops::leaky_relu(x, slope); });
}

Outputs gelu(const Layer& layer) {
  return tabulated(layer.options<schema::Gelu>().approximate() ? ops::gelu_tanh : ops::gelu)(layer);
}

Tensor prelu(const Layer& layer) { return calculate(layer, ops::leaky_relu, ops::quantized_prelu); }

Tensor squared_difference(const Layer& layer) {
  return calculate(
      layer, [](const Expr& a, const Expr& b) { return (a - b) * (a - b); },
      ops::quantized_squared_difference);
}

Expr floor_divide(const Expr& a, const Expr& b) {
  if (ir::is_float(a.dtype())) return floor(a / b);
  return a / b - ir::cast(a.dtype(), not_equal(a % b, 0) & ((a < 0) ^ (b < 0)));
}

Expr angle(const Expr& y, const Expr& x) {
  const Expr half_turn = select(y < 0, ir::float_const(y.dtype(), -std::numbers::pi), std::numbers::pi);
  const Expr slope = ops::atan(select(equal(y, 0) & equal(x, 0), y, y / select(equal(x, 0), abs(x), x)));
  return select(x < 0, slope + half_turn, slope);
}

Tensor select_by(const Tensor& condition, const Layer& layer) {
  ops::require_same_type({layer.input(1), layer.input(2)});
  return ops::map(condition, layer.input(1), layer.input(2), ir::select);
}

/// The older one takes a vector to choose along the first axis.
Tensor select_rows(const Layer& layer) {
  const Tensor& condition = layer.input(0, kBools);
  return select_by(condition.rank() == 1
                       ? ops::unsqueeze(condition, ops::axis_range(1, std::max(layer.input(1).rank(), 1)))
                       : condition,
                   layer);
}

/// Rounds to the steps of a range that has been moved so that 0 is one of them.
Tensor fake_quantize(const Layer& layer) {
  const auto& options = layer.options<schema::FakeQuant>();
  if (options.narrow_range()) ops::unsupported("a narrow range");
  if (options.bits() < 2 || options.bits() > 16 || !(options.min() < options.max()))
    refuse("there are no steps of {} bits from {} to {}", options.bits(), options.min(), options.max());
  const auto steps = static_cast<float>((1 << options.bits()) - 1);
  const float step = (options.max() - options.min()) / steps;
  const float zero = std::round(std::clamp(-options.min() / step, 0.0F, steps));
  const float low = -zero * step;
  return ops::map(layer.floats(), [&](const Expr& x) {
    return ir::cast(DType::F32,
                    ops::round_to_steps((clamp(x, low, (steps - zero) * step) - low) * (1 / step))) *
               step +
           low;
  });
}

Tensor quantize(const Layer& layer) {
  if (ir::is_integer(layer.input().dtype())) return ops::convert(layer.quantized(), layer.output_encoding());
  if (layer.output_type() == DType::I32) ops::unsupported("quantising floats to int32");
  return ops::quantize(layer.floats(), layer.output_encoding());
}

Tensor dequantize(const Layer& layer) {
  if (ir::is_integer(layer.input().dtype())) return ops::dequantize(layer.input(), layer.quantization(0));
  return ops::widened(layer.input(0, {DType::F16, DType::BF16, DType::F32}));
}

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {"ABS", unary(ir::abs, ops::quantized_abs, kNumbers)},
      {"ADD", arithmetic<schema::Add>(std::plus(), ops::quantized_add)},
      {"ADD_N", add_all},
      {"ATAN2", binary(angle, kFloats)},
      {"BITWISE_XOR", binary(std::bit_xor(), kIntegers)},
      {"CAST", [](const Layer& layer) { return ops::cast(layer.output_type(), layer.input()); }},
      {"CEIL", unary(ir::ceil)},
      {"COS", unary(ir::cos)},
      {"DEQUANTIZE", dequantize},
      {"DIV", {arithmetic<schema::Div>(std::divides(), ops::quantized_divide), "not quantised to int16"}},
      {"ELU", tabulated([](const Expr& x) { return ops::elu(x, 1); })},
      {"EQUAL", comparison(ir::equal)},
      {"EXP", tabulated(ir::exp)},
      {"FAKE_QUANT", {fake_quantize, "no narrow range"}},
      {"FLOOR", unary(ir::floor)},
      {"FLOOR_DIV", binary(floor_divide)},
      {"FLOOR_MOD", binary(ops::floored_remainder)},
      {"GELU", gelu},
      {"GREATER", comparison(std::greater())},
      {"GREATER_EQUAL", comparison(std::greater_equal())},
      {"HARD_SWISH", unary(ops::hard_swish, ops::quantized_hard_swish)},
      {"LEAKY_RELU", leaky_relu},
      {"LESS", comparison(std::less())},
      {"LESS_EQUAL", comparison(std::less_equal())},
      {"LOG", tabulated(ir::log)},
      {"LOGICAL_AND", binary(std::bit_and(), kBools)},
      {"LOGICAL_NOT", [](const Layer& layer) { return ops::map(layer.input(0, kBools), std::bit_not()); }},
      {"LOGICAL_OR", binary(std::bit_or(), kBools)},
      {"LOGISTIC", unary(ir::sigmoid, ops::quantized_logistic)},
      {"MAXIMUM", extreme(ir::Op::Max)},
      {"MINIMUM", extreme(ir::Op::Min)},
      {"MUL", arithmetic<schema::Mul>(std::multiplies(), ops::quantized_multiply)},
      {"NEG", unary(std::negate(), nullptr, kNumbers)},
      {"NOT_EQUAL", comparison(ir::not_equal)},
      {"POW", binary(ops::power)},
      {"PRELU", prelu},
      {"QUANTIZE", quantize},
      {"RELU", relu({.low = 0})},
      {"RELU6", relu({0, 6})},
      {"RELU_0_TO_1", relu({0, 1})},
      {"RELU_N1_TO_1", relu({-1, 1})},
      {"RIGHT_SHIFT", binary(ops::shift_right, kIntegers)},
      {"ROUND", unary(ir::round)},
      {"RSQRT", unary([](const Expr& x) { return 1 / sqrt(x); }, ops::quantized_inverse_sqrt)},
      {"SELECT", select_rows},
      {"SELECT_V2", [](const Layer& layer) { return select_by(layer.input(0, kBools), layer); }},
      {"SIGN", unary(ops::sign, nullptr, kNumbers)},
      {"SIN", unary(ir::sin)},
      {"SQRT", unary(ir::sqrt, ops::quantized_sqrt)},
      {"SQUARE", unary([](const Expr& x) { return x * x; })},
      {"SQUARED_DIFFERENCE", squared_difference},
      {"SUB", arithmetic<schema::Sub>(std::minus(), ops::quantized_subtract)},
      {"TANH", unary(ir::tanh, ops::quantized_tanh)},
      {custom_operator("FlexErf"), unary(ir::erf)},
      {custom_operator("FlexTan"), unary(ops::tan)},
  };
}

}  // namespace ingot::import::tflite
