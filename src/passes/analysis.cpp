#include "passes/analysis.h"

#include <algorithm>
#include <numeric>

#include "ir/evaluate.h"
#include "ir/extern.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"

namespace ingot::passes {

using namespace ir;

std::vector<bool> find_constants(const Graph& graph) {
  std::vector<bool> constant(graph.size());
  for (const TensorId id : graph.order()) {
    const Node& node = graph[id];
    constant[id] = node.kind != NodeKind::Input && node.kind != NodeKind::State && !node.is_control() &&
                   static_shape(node.shape) && static_shape(node.reduction) &&
                   node.scratch_bytes.is_const() && !is_extern(node) &&
                   (!node.body || std::ranges::none_of(node.body->parameters, is_symbol)) &&
                   std::ranges::all_of(node.sources(), [&](TensorId source) { return constant[source]; }) &&
                   std::ranges::none_of(subexpressions({node.value, node.term, node.weight}), is_symbol);
  }
  return constant;
}

bool reads_only_constants(const std::vector<bool>& constant, const Expr& expr) {
  return std::ranges::all_of(find_all(Op::Read, {expr}), [&](const Expr& read) {
    return tensor_of(read) < std::ssize(constant) && constant[tensor_of(read)];
  });
}

int64_t element_estimate(const Shape& shape) { return estimate(element_count(shape)); }

int64_t byte_estimate(const Node& node) { return element_estimate(node.shape) * size_of(node.dtype); }

std::vector<std::string> merged_layers(const Node& producer, const Node& consumer) {
  std::vector<std::string> layers = producer.layers;
  for (const std::string& layer : consumer.layers) {
    if (std::ranges::find(layers, layer) == layers.end()) layers.push_back(layer);
  }
  return layers;
}

Bindings bind_axes(const Node& node, const Indices& outputs, const Indices& steps) {
  Bindings bindings = ir::bind(node.axes(), outputs);
  bindings.merge(ir::bind(node.reduction_axes(), steps));
  return bindings;
}

Node with_inner_axes_joined(Node node) {
  const Indices before = node.reduction_axes();
  const Expr inner = node.reduction.back();
  node.reduction.pop_back();
  node.reduction.back() = node.reduction.back() * inner;
  Indices axes = node.reduction_axes();
  const Expr run = axes.back();
  axes.back() = run / inner;
  axes.push_back(run % inner);
  node.transform([&](const Expr& expr) { return substitute(expr, ir::bind(before, axes)); });
  return node;
}

void replace_sum(Node& node, const Expr& sum) {
  node = {.dtype = node.dtype,
          .shape = node.shape,
          .name = node.name,
          .layers = node.layers,
          .value = substitute(node.value, {{node.accumulator(), sum}}),
          .origin = node.origin};
}

Expr sole_user(const Expr& root, const Expr& part) {
  std::vector<Expr> users = subexpressions({root});
  std::erase_if(users, [&](const Expr& user) { return std::ranges::count(user.args(), part) == 0; });
  return users.size() == 1 ? users.front() : Expr();
}

Expr position_of(const Graph& graph, const Expr& read) {
  return flatten(read.args(), graph[tensor_of(read)].shape);
}

bool reads_in_order(const Graph& graph, const Node& node, const Expr& read) {
  return element_count(graph[tensor_of(read)].shape) == element_count(node.shape) &&
         position_of(graph, read) == flatten(node.axes(), node.shape);
}

namespace {

bool only_moves(const Expr& value) {
  if (value.op() == Op::Read) return std::ranges::none_of(value.args(), &Expr::reads_memory);
  if (value.op() == Op::Select) {
    return !value.arg(0).reads_memory() && only_moves(value.arg(1)) && only_moves(value.arg(2));
  }
  return value.is_const();
}

}  // namespace

bool is_view(const Node& node) {
  return node.kind == NodeKind::Reshape ||
         (node.kind == NodeKind::Compute && !node.reduces() && only_moves(node.value));
}

Expr inline_reads(const Graph& graph, const Expr& expr, const std::function<bool(TensorId)>& wanted) {
  return rewrite(expr, [&](const Expr& part) {
    const bool replace = part.op() == Op::Read && wanted(tensor_of(part));
    return replace ? element_of(graph, graph[tensor_of(part)], part.args()) : part;
  });
}

std::optional<PaddedRead> as_padded_read(const Expr& expr) {
  if (expr.op() == Op::Read) return PaddedRead{expr, bool_const(true), int_const(expr.type(), 0)};
  if (expr.op() == Op::Select && only_moves(expr) && expr.arg(1).op() == Op::Read && expr.arg(2).is_const()) {
    return PaddedRead{expr.arg(1), expr.arg(0), expr.arg(2)};
  }
  return {};
}

Interval range_of_constant(Graph& graph, TensorId constant) {
  const Node values{.dtype = graph[constant].dtype, .data = evaluate(graph, {constant}).front()};
  std::vector<Cell> positions(values.data.size() / size_of(values.dtype));
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<Cell> cells(positions.size());
  load_cells(values.dtype, values.data.view(), positions.data(), cells);
  if (cells.empty()) return {0, 0};
  const auto [least, greatest] = std::ranges::minmax(cells);
  return {least, greatest};
}

bool has_known_weights(const std::vector<bool>& constant, const Node& node) {
  return node.weight.defined() && reads_only_constants(constant, node.weight) &&
         static_shape(node.reduction) &&
         std::ranges::none_of(subexpressions({node.weight}),
                              [](const Expr& part) { return is_symbol(part) || part.extent().defined(); });
}

int64_t largest_sum(Graph& graph, const Node& node) {
  Shape shape = node.shape;
  for (size_t axis = 0; const Expr& index : node.axes()) {
    if (!contains(node.weight, index)) shape[axis] = 1;
    ++axis;
  }
  const Tensor sums = graph.reduce(shape, Op::Add, node.reduction, [&](const Indices&, const Indices&) {
    return abs(cast(DType::I64, node.weight));
  });
  const Interval terms = node.term.bounds();
  return range_of_constant(graph, sums.id()).max * std::max(-terms.min, terms.max);
}

Expr materialize(Graph& graph, const Expr& value, const Indices& variables, const Shape& extents) {
  return graph.compute(
      extents, [&](const Indices& i) { return substitute(value, ir::bind(variables, i)); })(variables);
}

Expr materialize(Graph& graph, const Expr& value, const Node& node) {
  Indices variables;
  Shape extents;
  for (const auto& [axes, shape] :
       {std::pair(node.reduction_axes(), node.reduction), {node.axes(), node.shape}}) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].is_const() || !contains(value, axes[axis])) continue;
      variables.push_back(axes[axis]);
      extents.push_back(shape[axis]);
    }
  }
  return materialize(graph, value, variables, extents);
}

}  // namespace ingot::passes
