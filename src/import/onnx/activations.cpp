#include "import/onnx/activations.h"

#include <cmath>

#include "ops/scalar.h"
#include "support/text.h"

namespace ingot::import::onnx {

Parameters Parameters::listed(Node& node, const std::string& name) {
  Parameters parameters;
  if (node.has(name)) std::ranges::copy(node.reals(name), std::back_inserter(parameters.values));
  return parameters;
}

double Parameters::next(double fallback) {
  if (values.empty()) return fallback;
  const double value = values.front();
  values.pop_front();
  return value;
}

ops::Unary activation_of(const std::string& spelling, Parameters& alphas, Parameters& betas) {
  const std::string name = lower_case(spelling);
  if (name == "sigmoid") return ir::sigmoid;
  if (name == "tanh") return ir::tanh;
  if (name == "softplus") return ops::softplus;
  if (name == "relu") return [](const Expr& x) { return max(x, 0); };
  if (name == "softsign") return [](const Expr& x) { return x / (abs(x) + 1); };
  if (name == "elu") return [a = alphas.next(1)](const Expr& x) { return ops::elu(x, a); };
  if (name == "leakyrelu") return [a = alphas.next(0.01)](const Expr& x) { return ops::leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a = alphas.next(1)](const Expr& x) { return select(x > a, x, 0); };
  if (name == "hardswish") return ops::hard_swish;
  if (name == "affine") return [a = alphas.next(1), b = betas.next(0)](const Expr& x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](const Expr& x) { return tanh(x * b) * a; };
  if (name == "hardsigmoid")
    return [a = alphas.next(0.2), b = betas.next(0.5)](const Expr& x) { return ops::hard_sigmoid(x, a, b); };
  if (name == "clip")
    return [a = alphas.next(-HUGE_VAL), b = betas.next(HUGE_VAL)](const Expr& x) { return clamp(x, a, b); };
  if (name == "selu")
    return [a = alphas.next(1.67326319), b = betas.next(1.05070102)](const Expr& x) {
      return ops::elu(x, a) * b;
    };
  ops::unsupported("the activation '{}'", spelling);
}

}  // namespace ingot::import::onnx
