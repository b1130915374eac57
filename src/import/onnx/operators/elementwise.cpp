#include "ops/elementwise.h"

#include "import/onnx/operators.h"
#include "ops/scalar.h"

namespace ingot::import::onnx {
namespace {

using Accessor = Tensor (Node::*)(int);
using UnaryFunction = Expr (*)(const Expr&);
using BinaryFunction = Expr (*)(const Expr&, const Expr&);

Operator unary(Accessor accessor, UnaryFunction function) {
  return [=](Node& node) { return ops::map((node.*accessor)(0), function); };
}

Operator real(UnaryFunction function) { return unary(&Node::real, function); }

/// An activation with the attribute `alpha`.
Operator with_alpha(double fallback, Expr (*function)(const Expr&, double)) {
  return [=](Node& node) {
    const double alpha = node.real_attribute("alpha", fallback);
    return ops::map(node.real(0), [&](const Expr& x) { return function(x, alpha); });
  };
}

Tensor combine(const Tensor& a, const Tensor& b, const ops::Binary& function) {
  ops::require_same_type({a, b});
  return ops::map(a, b, function);
}

Operator binary(Accessor accessor, const ops::Binary& function) {
  return [=](Node& node) {
    const Tensor a = (node.*accessor)(0);
    return combine(a, (node.*accessor)(1), function);
  };
}

Operator arithmetic(const ops::Binary& function) { return binary(&Node::number, function); }

Tensor combine_all(Node& node, const ops::Binary& function) {
  Tensor result;
  for (const Tensor& x : node.all(&Node::number))
    result = result.defined() ? combine(result, x, function) : x;
  return result;
}

Tensor mean(Node& node) {
  const Tensor sum = combine_all(node, std::plus());
  return ops::map(sum, [&](const Expr& x) { return x / node.input_count(); });
}

Tensor clip(Node& node) {
  const Tensor x = node.number(0);
  const auto bound = [&](const std::string& name, int position) -> Expr {
    if (node.opset() < 11)
      return node.has(name) ? ir::float_const(x.dtype(), node.real_attribute(name)) : Expr();
    if (!node.has_input(position)) return {};
    ops::require_same_type({node.input(0), node.input(position)});
    return ir::cast(x.dtype(), node.scalar(position));
  };
  const Expr low = bound("min", 1);
  const Expr high = bound("max", 2);
  return ops::map(x, [&](const Expr& value) {
    const Expr raised = low.defined() ? max(value, low) : value;
    return high.defined() ? min(raised, high) : raised;
  });
}

Tensor power(Node& node) {
  const Tensor base = node.number(0);
  const Tensor exponent = node.number(1);
  if (!ir::element_count(exponent.shape()).is(1)) return ops::map(base, exponent, ops::power);
  const Expr only = ir::cast(exponent.dtype(), node.scalar(1));
  return ops::map(base, exponent, [&](const Expr& x, const Expr&) { return ops::power(x, only); });
}

Outputs modulo(Node& node) {
  return arithmetic(node.flag("fmod") ? ops::truncated_remainder : ops::floored_remainder)(node);
}

Outputs bit_shift(Node& node) {
  if (!node.has("direction")) refuse("the attribute 'direction' is missing");
  const auto shift =
      node.choice<BinaryFunction>("direction", {{"LEFT", ops::shift_left}, {"RIGHT", ops::shift_right}});
  return binary(&Node::whole, shift)(node);
}

Tensor where(Node& node) {
  ops::require_same_type({node.input(1), node.input(2)});
  return ops::map(node.boolean(0), node.input(1), node.input(2), ir::select);
}

Tensor cast_to(Node& node, DType to) {
  using enum ops::Narrowing::Rounding;
  return ops::cast(
      to, node.input(0),
      {node.flag("saturate", true), node.choice<ops::Narrowing::Rounding>(
                                        "round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})});
}

Tensor bit_cast(Node& node) {
  const Tensor x = node.input(0);
  const DType to = node.dtype("to");
  if (ops::bit_width(to) != ops::bit_width(x.dtype()))
    refuse("{} and {} differ in width", name_of(x.dtype()), name_of(to));
  const auto stored = [](DType dtype) { return dtype == DType::Bool ? DType::U8 : dtype; };
  return ops::cast(to, ops::map(ops::cast(stored(x.dtype()), x),
                                [&](const Expr& value) { return bitcast(stored(to), value); }));
}

Tensor is_infinite(Node& node) {
  const Expr negative = ir::bool_const(node.flag("detect_negative", true));
  const Expr positive = ir::bool_const(node.flag("detect_positive", true));
  return ops::map(node.real(0), [&](const Expr& x) {
    return (negative & equal(x, ir::lowest(x.type()))) | (positive & equal(x, ir::highest(x.type())));
  });
}

Tensor gelu(Node& node) {
  return ops::map(node.real(0),
                  node.choice<UnaryFunction>("approximate", {{"none", ops::gelu}, {"tanh", ops::gelu_tanh}}));
}

Tensor swish(Node& node) {
  const double alpha = node.real_attribute("alpha", 1);
  return ops::map(node.real(0), [&](const Expr& x) { return x * sigmoid(alpha == 1 ? x : x * alpha); });
}

Operator gated(Tensor (*activation)(Node&)) {
  return [=](Node& node) {
    const Tensor gate = activation(node);
    return combine(gate, node.real(1), std::multiplies());
  };
}

Tensor hard_sigmoid(Node& node) {
  const double alpha = node.real_attribute("alpha", 0.2);
  const double beta = node.real_attribute("beta", 0.5);
  return ops::map(node.real(0), [&](const Expr& x) { return ops::hard_sigmoid(x, alpha, beta); });
}

Tensor selu(Node& node) {
  const double alpha = node.real_attribute("alpha", 1.67326319217681884765625);
  const double gamma = node.real_attribute("gamma", 1.05070102214813232421875);
  return ops::map(node.real(0), [&](const Expr& x) { return ops::elu(x, alpha) * gamma; });
}

Tensor shrink(Node& node) {
  const double bias = node.real_attribute("bias", 0);
  const double limit = node.real_attribute("lambd", 0.5);
  return ops::map(node.real(0), [&](const Expr& x) {
    return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
  });
}

Tensor prelu(Node& node) {
  const Tensor x = node.number(0);
  return combine(x, ops::broadcast_to(node.number(1), x.shape()), ops::leaky_relu);
}

/// Integers are allowed before opset 13.
Tensor erf(Node& node) {
  const Tensor x = node.number(0);
  return ops::cast(x.dtype(), ops::map(is_float(x.dtype()) ? x : ops::cast(DType::F32, x), ir::erf));
}

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {"Add", arithmetic(std::plus())},
      {"Sub", arithmetic(std::minus())},
      {"Mul", arithmetic(std::multiplies())},
      {"Div", arithmetic(std::divides())},
      {"Mod", modulo},
      {"Pow", power},
      {"Sum", [](Node& node) { return combine_all(node, std::plus()); }},
      {"Min", [](Node& node) { return combine_all(node, ir::min); }},
      {"Max", [](Node& node) { return combine_all(node, ir::max); }},
      {"Mean", mean},
      {"Clip", clip},
      {"Neg", unary(&Node::number, [](const Expr& x) { return -x; })},
      {"Abs", unary(&Node::number, ir::abs)},
      {"Sign", unary(&Node::number, ops::sign)},
      {"Reciprocal", real([](const Expr& x) { return 1 / x; })},
      {"Floor", real(ir::floor)},
      {"Ceil", real(ir::ceil)},
      {"Round", real(ir::round)},
      {"Sqrt", real(ir::sqrt)},
      {"Exp", real(ir::exp)},
      {"Expm1", real(ops::expm1)},
      {"Log", real(ir::log)},
      {"Log1p", real(ops::log1p)},
      {"Erf", erf},
      {"Sin", real(ir::sin)},
      {"Cos", real(ir::cos)},
      {"Tan", real(ops::tan)},
      {"Asin", real(ops::asin)},
      {"Acos", real(ops::acos)},
      {"Atan", real(ops::atan)},
      {"Sinh", real(ops::sinh)},
      {"Cosh", real(ops::cosh)},
      {"Tanh", real(ir::tanh)},
      {"Asinh", real(ops::asinh)},
      {"Acosh", real(ops::acosh)},
      {"Atanh", real(ops::atanh)},

      {"Equal", binary(&Node::operand, ir::equal)},
      {"Less", arithmetic(std::less())},
      {"LessOrEqual", arithmetic(std::less_equal())},
      {"Greater", arithmetic(std::greater())},
      {"GreaterOrEqual", arithmetic(std::greater_equal())},
      {"IsNaN", real(ops::is_nan)},
      {"IsInf", is_infinite},
      {"Not", unary(&Node::boolean, ir::operator~)},
      {"And", binary(&Node::boolean, std::bit_and())},
      {"Or", binary(&Node::boolean, std::bit_or())},
      {"Xor", binary(&Node::boolean, std::bit_xor())},
      {"BitwiseNot", unary(&Node::whole, ir::operator~)},
      {"BitwiseAnd", binary(&Node::whole, std::bit_and())},
      {"BitwiseOr", binary(&Node::whole, std::bit_or())},
      {"BitwiseXor", binary(&Node::whole, std::bit_xor())},
      {"BitShift", bit_shift},
      {"Where", where},
      {"Cast", [](Node& node) { return cast_to(node, node.dtype("to")); }},
      {"BitCast", bit_cast},
      {"CastLike", [](Node& node) { return cast_to(node, node.input(1).dtype()); }},

      {"Relu", unary(&Node::number, [](const Expr& x) { return max(x, 0); })},
      {"LeakyRelu", with_alpha(0.01, [](const Expr& x, double alpha) { return ops::leaky_relu(x, alpha); })},
      {"ThresholdedRelu", with_alpha(1, [](const Expr& x, double alpha) { return select(x > alpha, x, 0); })},
      {"PRelu", prelu},
      {"Elu", with_alpha(1, ops::elu)},
      {"Celu", with_alpha(1, [](const Expr& x,
                                double alpha) { return select(x < 0, (exp(x / alpha) - 1) * alpha, x); })},
      {"Selu", selu},
      {"Gelu", gelu},
      {"GeGLU", gated(gelu)},
      {"Swish", swish},
      {"SwiGLU", gated(swish)},
      {"Sigmoid", real(ir::sigmoid)},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", real(ops::hard_swish)},
      {"Mish", real(ops::mish)},
      {"Softplus", real(ops::softplus)},
      {"Softsign", real([](const Expr& x) { return x / (abs(x) + 1); })},
      {"Shrink", {shrink, "floats only"}},
  };
}

}  // namespace ingot::import::onnx
