// Operators that call other subgraphs, and those that read and assign variables.
#include "import/tflite/operators.h"
#include "ops/movement.h"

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
  return layer.variables().carry([&](const Variables::Carried& variables) {
    const auto side = [&, before = variables.after({})](int subgraph) {
      variables.take(before);
      return variables.after(layer.call(subgraph, arguments));
    };
    return variables.take(condition.graph().branch(
        condition, [&] { return side(options.then_subgraph()); },
        [&] { return side(options.else_subgraph()); }));
  });
}

Outputs loop(const Layer& layer) {
  const auto& options = layer.options<schema::While>();
  const Outputs initial = inputs_from(layer, 0);
  const auto goes_on = [&](const Outputs& state) {
    const Outputs results = layer.call(options.condition_subgraph(), state);
    if (results.size() != 1) refuse("its condition has {} outputs", results.size());
    return results[0];
  };
  // A handle stands for the same variable in every iteration.
  const auto with_handles = [&](Outputs state) {
    for (size_t k = 0; k < initial.size(); ++k) {
      if (layer.variables().is_handle(initial[k])) state[k] = initial[k];
    }
    return state;
  };
  const auto iterate = [&](const Outputs& state) {
    Outputs next = layer.call(options.body_subgraph(), with_handles(state));
    if (next.size() != initial.size())
      refuse("its body takes {} values, but gives {}", initial.size(), next.size());
    for (size_t k = 0; k < initial.size(); ++k) {
      const Variables& variables = layer.variables();
      if (variables.is_handle(initial[k]) && variables.key_of(next[k]) != variables.key_of(initial[k]))
        ops::unsupported("a loop that moves from one variable to another");
    }
    return next;
  };
  ir::Graph& graph = layer.input().graph();
  const Tensor go = goes_on(initial);
  return with_handles(layer.variables().carry([&](const Variables::Carried& variables) {
    return variables.take(
        graph.loop(ops::kMaxDimension, go, variables.after(initial), [&](const Expr&, const Outputs& state) {
          const Outputs next = iterate(variables.take(state));
          const Tensor go_on = goes_on(next);
          return ir::Graph::Iteration{variables.after(next), {}, go_on};
        }));
  }));
}

/// An operator that comes with a subgraph which does the same.
Outputs composite(const Layer& layer) {
  const schema::Composite* options = layer.stored().later_options_as_Composite();
  if (options == nullptr) refuse("it names no subgraph");
  return layer.call(options->subgraph(), inputs_from(layer, 0));
}

Outputs call_once(const Layer& layer) {
  const int subgraph = layer.options<schema::CallOnce>().subgraph();
  layer.variables().initialize(subgraph, [&] { layer.call(subgraph, {}); });
  return {};
}

Tensor variable_handle(const Layer& layer) {
  const auto& options = layer.options<schema::VarHandle>();
  return layer.variables().handle(
      {flatbuffers::GetString(options.container()), flatbuffers::GetString(options.name())});
}

Tensor read_variable(const Layer& layer) {
  return layer.read_variable(layer.variables().key_of(layer.input()));
}

Outputs assign_variable(const Layer& layer) {
  layer.assign_variable(layer.variables().key_of(layer.input()), 1);
  return {};
}

/// Keeps the last few inputs, oldest first, along axis 1.
Tensor circular_buffer(const Layer& layer) {
  const Tensor old = layer.read_variable(layer.output_key());
  ops::require_rank(old, 4, "the output");
  ops::require_shape(layer.input(), {1, 1, old.dim(2), old.dim(3)}, "the input");
  int64_t stride = layer.named_options()["cycles_max"].AsInt32();
  // This is how TFLite Micro guesses what the first such models left unsaid.
  if (stride <= 0) stride = old.dim(1).is(5) || old.dim(1).is(13) || old.dim(1).is(25) ? 1 : 2;
  if (stride != 1) ops::unsupported("ending all but one in {} inferences early", stride);
  const Tensor recent = ops::concat({ops::slice(old, 1, 1, old.dim(1)), layer.input()}, 1);
  layer.update_output(recent);
  return recent;
}

}  // namespace

OperatorTable control_operators() {
  return {
      {"ASSIGN_VARIABLE", {assign_variable, "a variable keeps its type and shape"}},
      {"CALL_ONCE", call_once},
      {"IF", branch},
      {"READ_VARIABLE", read_variable},
      {"STABLEHLO_COMPOSITE", composite},
      {"VAR_HANDLE", variable_handle},
      {"WHILE", loop},
      {custom_operator("CIRCULAR_BUFFER"), {circular_buffer, "`cycles_max` must be 1"}},
  };
}

}  // namespace ingot::import::tflite
