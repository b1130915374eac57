// Operators that draw random numbers. A count of the runs is kept as state, so each run draws afresh, and the
// same draws come again after a reset.
#include "ops/random.h"

#include <bit>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"

namespace ingot::import::onnx {
namespace {

constexpr std::string_view kKeepsState = "keeps state, so that each run draws afresh";
using Distribution = Tensor (*)(Node&, DType, const Shape&);

Expr earlier_runs(Context& context) {
  ir::Graph& graph = context.graph;
  if (!context.runs.defined()) {
    context.runs = graph.add({.kind = ir::NodeKind::State,
                              .dtype = DType::U32,
                              .name = "random draws",
                              .data = Bytes::own(std::vector<uint32_t>{0})});
    graph.updates.push_back(
        {context.runs.id(), ops::map(context.runs, [](const Expr& runs) { return runs + 1; }).id()});
  }
  return context.runs({});
}

/// Without a seed, each node has a sequence of its own.
ops::RandomKey key_of(Node& node, std::optional<uint32_t> seed) {
  ir::Graph& graph = node.graph();
  Context& context = node.context();
  ops::RandomKey key = {ir::int_const(DType::U32, seed ? *seed : ~context.unseeded_nodes++),
                        earlier_runs(context)};
  for (const Expr& iteration : context.iterations) {
    key = ops::derive_key(key, iteration);
    for (Expr& word : key) word = graph.compute({}, [&](const Indices&) { return word; })({});
  }
  return key;
}

ops::RandomKey key_of(Node& node) {
  if (!node.has("seed")) return key_of(node, std::nullopt);
  return key_of(node, std::bit_cast<uint32_t>(static_cast<float>(node.real_attribute("seed"))));
}

Tensor uniform(Node& node, DType dtype, const Shape& shape) {
  const double low = node.real_attribute("low", 0);
  const double range = node.real_attribute("high", 1) - low;
  return ops::map(ops::random_uniform(node.graph(), key_of(node), dtype, shape),
                  [&](const Expr& x) { return x * range + low; });
}

Tensor normal(Node& node, DType dtype, const Shape& shape) {
  const double mean = node.real_attribute("mean", 0);
  const double scale = node.real_attribute("scale", 1);
  return ops::map(ops::random_normal(node.graph(), key_of(node), dtype, shape),
                  [&](const Expr& x) { return x * scale + mean; });
}

Tensor draw(Node& node, Distribution distribution, DType fallback, const Shape& shape) {
  const DType dtype = node.has("dtype") ? node.dtype("dtype") : fallback;
  if (!is_float(dtype)) refuse("it cannot draw {}, but only floats", name_of(dtype));
  return ops::cast(dtype, distribution(node, is_half(dtype) ? DType::F32 : dtype, shape));
}

Operator with_shape(Distribution distribution) {
  return
      [=](Node& node) { return draw(node, distribution, DType::F32, ir::to_shape(node.integers("shape"))); };
}

Operator like_input(Distribution distribution) {
  return [=](Node& node) { return draw(node, distribution, node.input(0).dtype(), node.input(0).shape()); };
}

Tensor bernoulli(Node& node) {
  const Tensor chances = ops::widened(node.input(0));
  if (!is_float(chances.dtype())) refuse("the input is {}, but must be a float", name_of(chances.dtype()));
  const Tensor draws = ops::random_uniform(node.graph(), key_of(node), chances.dtype(), chances.shape());
  return ops::cast(node.has("dtype") ? node.dtype("dtype") : node.input(0).dtype(),
                   ops::map(draws, chances, std::less()));
}

Tensor multinomial(Node& node) {
  const Tensor classes = ops::random_classes(key_of(node), node.real(0), node.integer("sample_size", 1));
  return ops::cast(node.has("dtype") ? node.dtype("dtype") : DType::I32, classes);
}

Outputs dropout(Node& node) {
  node.ignore("ratio");
  node.ignore("seed");
  node.ignore_input(1);
  const Tensor x = node.input(0);
  const Expr is_training = node.has_input(2) ? ir::cast(DType::Bool, node.scalar(2)) : ir::bool_const(false);
  const Expr ratio = is_training.is(0) ? 0.0 : (node.has_input(1) ? node.scalar(1) : 0.5);
  if (ratio.is(0)) {
    return {x, ops::map(x, [&](const Expr&) {
              return ir::int_const(node.opset() < 10 ? x.dtype() : DType::Bool, 1);
            })};
  }
  const Tensor real = node.real(0);
  const Expr chance = select(is_training, ir::cast(real.dtype(), ratio), 0);
  const ops::RandomKey key =
      key_of(node, node.has("seed") ? std::optional<uint32_t>(node.wide_integer("seed")) : std::nullopt);
  const Tensor kept = ops::map(ops::random_uniform(node.graph(), key, real.dtype(), x.shape()),
                               [&](const Expr& draw) { return draw >= chance; });
  return {ops::map(real, kept,
                   [&](const Expr& value, const Expr& is_kept) {
                     return select(is_kept, value / (1 - chance), 0);
                   }),
          kept};
}

}  // namespace

OperatorTable random_operators() {
  return {
      {"RandomUniform", {with_shape(uniform), kKeepsState}},
      {"RandomUniformLike", {like_input(uniform), kKeepsState}},
      {"RandomNormal", {with_shape(normal), kKeepsState}},
      {"RandomNormalLike", {like_input(normal), kKeepsState}},
      {"Bernoulli", {bernoulli, kKeepsState}},
      {"Multinomial", {multinomial, kKeepsState}},
      {"Dropout", {dropout, "keeps state in training mode"}},
  };
}

}  // namespace ingot::import::onnx
