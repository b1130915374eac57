#include "import/tflite/operators.h"

namespace ingot::import::tflite {
namespace {

Outputs inputs_from(const Layer& layer, int first) {
  Outputs inputs;
  for (int position = first; position < layer.input_count(); ++position)
    inputs.push_back(layer.input(position));
  return inputs;
}

Outputs branch(const Layer& layer) {
  const auto& options = layer.options<schema::If>();
  const Tensor& condition = layer.input(0, {DType::Bool});
  const Outputs arguments = inputs_from(layer, 1);
  return condition.graph().branch(
      condition, [&] { return layer.call(options.then_subgraph(), arguments); },
      [&] { return layer.call(options.else_subgraph(), arguments); });
}

Outputs loop(const Layer& layer) {
  const auto& options = layer.options<schema::While>();
  const auto goes_on = [&](const Outputs& state) {
    const Outputs results = layer.call(options.condition_subgraph(), state);
    if (results.size() != 1) refuse("its condition has {} outputs", results.size());
    return results[0];
  };
  const Outputs initial = inputs_from(layer, 0);
  return layer.input().graph().loop(ops::kMaxDimension, goes_on(initial), initial,
                                    [&](const Expr&, const Outputs& state) {
                                      const Outputs next = layer.call(options.body_subgraph(), state);
                                      return ir::Graph::Iteration{next, {}, goes_on(next)};
                                    });
}

}  // namespace

OperatorTable control_operators() { return {{"IF", branch}, {"WHILE", loop}}; }

}  // namespace ingot::import::tflite
