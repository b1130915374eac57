#include "passes/offload/partition.h"

#include <fmt/format.h>

#include <algorithm>

#include "passes/analysis.h"

namespace ingot::passes::offload {
namespace {

using namespace ir;

struct Activation {
  int kind = INGOT_IDENTITY;
  Expr result;
  double low = 0;
  double high = 0;
};

/// What is added to the accumulator before all else, if that varies along `channels` alone.
Expr bias_of(const Graph& graph, const Node& node, const Axes& channels) {
  const Expr sum = sole_user(node.value, node.accumulator());
  if (!sum.defined() || sum.op() != Op::Add) return {};
  const Expr& bias = sum.arg(sum.arg(0) == node.accumulator() ? 1 : 0);
  const auto stands_alone = [&](const Expr& part) {
    if (part.op() == Op::Read) return in_bounds(part.args(), graph[tensor_of(part)].shape).is(1);
    return part.op() != Op::Var || std::ranges::count(channels.variables, part) > 0;
  };
  return std::ranges::all_of(subexpressions({bias}), stands_alone) ? bias : Expr();
}

/// The activations of `x` that `value` may hold, those that cover most first.
std::vector<Activation> candidates(const Expr& value, const Expr& x) {
  std::vector<Activation> all;
  for (const Expr& upper : find_all(Op::Min, {value})) {
    const Expr& lower = upper.arg(0);
    if (lower.op() != Op::Max || lower.arg(0) != x) continue;
    const std::optional<double> low = lower.arg(1).as_float();
    const std::optional<double> high = upper.arg(1).as_float();
    if (low && high && *low <= *high) all.push_back({INGOT_CLIP, upper, *low, *high});
  }
  all.insert(all.end(), {{INGOT_RELU, max(x, 0)},
                         {INGOT_SWISH, x * sigmoid(x)},
                         {INGOT_SWISH, sigmoid(x) * x},
                         {INGOT_SIGMOID, sigmoid(x)},
                         {INGOT_TANH, tanh(x)}});
  return all;
}

/// One that every use of the accumulator goes through.
Activation activation_of(const Node& node, const Expr& x, const BackEnd& back_end) {
  for (const Activation& activation : candidates(node.value, x)) {
    const Expr rest = substitute(node.value, {{activation.result, variable("activated", DType::F32)}});
    if (rest != node.value && !contains(rest, node.accumulator()) &&
        std::ranges::count(back_end.activations, activation.kind) > 0) {
      return activation;
    }
  }
  return {INGOT_IDENTITY, x};
}

void replace(Graph& graph, Node& node, Form form, const BackEnd& back_end, const Pattern& pattern) {
  const Expr bias = bias_of(graph, node, form.channels);
  const Activation activation = activation_of(
      node, bias.defined() ? sole_user(node.value, node.accumulator()) : node.accumulator(), back_end);
  form.settings.activation = activation.kind;
  form.settings.low = static_cast<float>(activation.low);
  form.settings.high = static_cast<float>(activation.high);
  const auto settings = std::as_bytes(std::span(&form.settings, 1));

  const std::vector<ExternInput> inputs = {
      form.source,
      form.weights,
      {bias.defined() ? make_dense(graph, bias, form.channels) : Tensor(), {form.channels.count()}},
      {graph.constant(DType::U8, {settings.size()},
                      Bytes::own(std::vector(settings.begin(), settings.end()))),
       {}}};
  const Tensor result =
      call_extern(graph, fmt::format("{}_{}", back_end.name, pattern.name), std::string(pattern.function),
                  inputs, form.output_shape, DType::F32, form.output.extents);
  result.node().layers = node.layers;

  const Expr element = result(form.output.variables);
  Node next{.dtype = node.dtype, .value = substitute(node.value, {{activation.result, element}})};
  next.layers = next.value == element ? graph.current_layers : node.layers;
  if (next.value == element && reads_in_order(graph, node, element)) next = result.node();
  next.shape = node.shape;
  next.name = node.name;
  next.origin = node.origin;
  node = std::move(next);
}

bool is_float_product(const Node& node) {
  return node.kind == NodeKind::Contract && node.accumulator_type == DType::F32 &&
         node.term.dtype() == DType::F32 && node.weight.dtype() == DType::F32 &&
         element_count(node.reduction).bounds().min > 0;  // libraries write nothing for an empty sum
}

}  // namespace

void partition(Graph& graph, const BackEnd& back_end) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !is_float_product(node)) continue;
    graph.work_for(node);
    // Copies between layouts are no part of the layers that have fused into the product.
    if (!node.layers.empty()) graph.current_layers = {node.layers.front()};
    for (const Pattern& pattern : back_end.patterns) {
      std::optional<Form> form = pattern.recognize(graph, node);
      if (!form) continue;
      form->settings.layer = id;
      form->settings.has_constant_weights = has_known_weights(constant, node) ? 1 : 0;
      if (!pattern.accepts(*form)) continue;
      replace(graph, node, *std::move(form), back_end, pattern);
      break;
    }
  }
}

}  // namespace ingot::passes::offload
