#include "passes/coefficients.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "passes/analysis.h"

namespace ingot::passes {

using namespace ir;

Coefficients::Coefficients(Graph& graph) : graph_(graph), constant_(find_constants(graph)) {}

Expr Coefficients::exposed(const Expr& value) const {
  Expr result = value;
  for (Expr before; before != result;) {
    before = result;
    result = inline_reads(graph_, result, [&](TensorId id) { return is_view(graph_[id]); });
  }
  return result;
}

bool Coefficients::is_constant(TensorId tensor) const {
  if (tensor < std::ssize(constant_)) return constant_[tensor];
  const Node& node = graph_[tensor];
  return static_shape(node.shape) && static_shape(node.reduction) &&
         std::ranges::all_of(node.sources(), [&](TensorId source) { return is_constant(source); });
}

bool Coefficients::is_known(const Expr& value) const {
  return std::ranges::all_of(subexpressions({value}), [&](const Expr& part) {
    if (part.op() == Op::Var) return !is_symbol(part) && !part.extent().defined();
    return part.op() != Op::Read || is_constant(tensor_of(part));
  });
}

Expr Coefficients::settled(const Expr& value) const {
  if (value.is_const() || !is_known(value)) return value;
  Indices variables = find_all(Op::Var, {value});
  std::ranges::sort(variables, {}, &Expr::name);
  Shape extents;
  for (const Expr& variable : variables) extents.emplace_back(variable.bounds().max + 1);
  const Bytes data = evaluate(graph_, {tensor_of(materialize(graph_, value, variables, extents))}).front();
  const Tensor table = graph_.constant(value.dtype(), extents, data);
  const size_t size = size_of(value.dtype());
  const bool is_uniform =
      std::ranges::equal(data.view().subspan(size), data.view().first(data.size() - size));
  return is_uniform ? constant_element(table.node(), 0) : table(variables);
}

Expr Coefficients::mapped(const Expr& value, DType to,
                          const std::function<Expr(const Expr&)>& function) const {
  if (value.is_const()) return cast(to, function(value));
  const Node& table = graph_[tensor_of(value)];
  std::vector<Expr> elements(element_estimate(table.shape));
  for (int64_t position = 0; Expr & element : elements)
    element = function(constant_element(table, position++));
  return graph_.from_elements(to, table.shape, elements)(value.args());
}

double Coefficients::largest(const Expr& value) const {
  double most = 0;
  mapped(settled(abs(value)), value.dtype(), [&](const Expr& size) {
    most = equal(size, size).is(1) ? std::max(most, size.as_float().value_or(0)) : HUGE_VAL;
    return size;
  });
  return most;
}

}  // namespace ingot::passes
