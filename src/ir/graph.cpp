#include "ir/graph.h"

#include <algorithm>
#include <ranges>

#include "ir/loops.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

Indices counters(char letter, const Shape& extents) {
  Indices indices;
  for (const Expr& extent : extents)
    indices.push_back(counter(letter + std::to_string(indices.size()), extent));
  return indices;
}

Node node_of(NodeKind kind, DType dtype, Shape shape) {
  Node node;
  node.kind = kind;
  node.dtype = dtype;
  node.shape = std::move(shape);
  return node;
}

/// A balanced tree of Selects.
Expr pick(std::span<const Expr> elements, const Expr& position) {
  if (elements.size() == 1) return elements.front();
  const size_t half = elements.size() / 2;
  return select(position < half, pick(elements.first(half), position),
                pick(elements.subspan(half), position - half));
}

Expr concat_element(const Graph& graph, const Node& node, std::span<const TensorId> parts,
                    const Indices& indices) {
  if (parts.size() == 1) return read(graph, parts.front(), indices);
  const auto head = parts.first(parts.size() / 2);
  Expr length = 0;
  for (const TensorId part : head) length = length + graph[part].shape[node.axis];
  Indices shifted = indices;
  shifted[node.axis] = indices[node.axis] - length;
  return select(indices[node.axis] < length, concat_element(graph, node, head, indices),
                concat_element(graph, node, parts.subspan(head.size()), shifted));
}

}  // namespace

Indices axes_of(const Shape& shape) { return counters('i', shape); }

Expr identity_of(Op reducer, Type type) {
  switch (reducer) {
    case Op::Min: return highest(type);
    case Op::Max: return lowest(type);
    case Op::Mul: return int_const(type, 1);
    case Op::And: return int_const(type, -1);
    default: return int_const(type, 0);
  }
}

Indices Node::axes() const { return axes_of(shape); }
Indices Node::reduction_axes() const { return counters('r', reduction); }
Expr Node::accumulator() const { return variable("acc", accumulator_type); }

Expr Node::summand() const {
  return weight.defined() ? cast(accumulator_type, term) * cast(accumulator_type, weight) : term;
}

std::vector<Expr> Node::reads() const { return find_all(Op::Read, {term, weight, value}); }

std::vector<TensorId> Node::sources() const {
  std::vector<TensorId> found;
  const auto note = [&](TensorId id) {
    if (std::ranges::find(found, id) == found.end()) found.push_back(id);
  };
  for (const TensorId* reference : const_cast<Node*>(this)->references()) note(*reference);
  std::ranges::for_each(reads(), note, tensor_of);
  return found;
}

std::vector<TensorId*> Node::references() {
  std::vector<TensorId*> all;
  all.reserve(operands.size() + parameters.size());
  for (TensorId& operand : operands) all.push_back(&operand);
  for (TensorId& parameter : parameters) all.push_back(&parameter);
  for (Region& region : regions) {
    for (Check& check : region.checks) all.push_back(&check.condition);
    for (TensorId& result : region.results) all.push_back(&result);
  }
  return all;
}

void Node::transform(const std::function<Expr(const Expr&)>& change) {
  for (Expr* expr : {&term, &weight, &value}) {
    if (expr->defined()) *expr = change(*expr);
  }
}

Expr read(const Graph& graph, TensorId tensor, Indices indices) {
  const Node& node = graph[tensor];
  INGOT_CHECK(indices.size() == node.shape.size());
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (node.shape[axis].is(1)) indices[axis] = 0;
  }
  return make(Op::Read, node.dtype, std::move(indices), tensor);
}

Expr element_of(const Graph& graph, const Node& node, const Indices& indices) {
  if (node.kind == NodeKind::Reshape) {
    const TensorId source = node.operands.front();
    return read(graph, source, reshape_indices(indices, node.shape, graph[source].shape));
  }
  if (node.kind == NodeKind::Concat) return concat_element(graph, node, node.operands, indices);
  INGOT_CHECK(node.kind == NodeKind::Compute && !node.reduces());
  return substitute(node.value, ir::bind(node.axes(), indices));
}

Expr Tensor::operator()(const Indices& indices) const { return read(*graph_, id_, indices); }

Expr Tensor::padded(const Indices& indices, const Expr& padding) const {
  return select(in_bounds(indices, shape()), (*this)(indices), padding);
}

Tensor Graph::add(Node node) {
  if (node.layers.empty()) node.layers = current_layers;
  if (node.origin == 0) node.origin = origin_;
  nodes_.push_back(std::move(node));
  return tensor(size() - 1);
}

void Graph::work_for(const Node& node) {
  current_layers = node.layers;
  origin_ = node.origin;
}

Tensor Graph::input(std::string name, DType dtype, Shape shape) {
  Node node = node_of(NodeKind::Input, dtype, std::move(shape));
  node.name = name;
  const Tensor added = add(std::move(node));
  inputs.push_back({std::move(name), added.id(), {}});
  return added;
}

Tensor Graph::constant(DType dtype, Shape shape, Bytes data) {
  INGOT_CHECK(element_count(shape) * size_of(dtype) == Expr(data.size()));
  Node node = node_of(NodeKind::Constant, dtype, std::move(shape));
  node.data = std::move(data);
  return add(std::move(node));
}

Tensor Graph::from_elements(DType dtype, Shape shape, const std::vector<Expr>& elements) {
  std::vector<Expr> typed;
  typed.reserve(elements.size());
  for (const Expr& element : elements) typed.push_back(cast(dtype, element));
  if (!std::ranges::all_of(typed, &Expr::is_const)) {
    return compute(shape, [&](const Indices& i) { return pick(typed, flatten(i, shape)); });
  }
  std::vector<Cell> cells(typed.size());
  std::ranges::transform(typed, cells.begin(), &Expr::attribute);
  std::vector<std::byte> data(cells.size() * size_of(dtype));
  store_cells(dtype, cells, data.data());
  return constant(dtype, std::move(shape), Bytes::own(std::move(data)));
}

Tensor Graph::compute(Shape shape, const ElementFunction& value) {
  const Expr element = value(axes_of(shape));
  INGOT_CHECK(element.dtype() != DType::Index);
  Node node = node_of(NodeKind::Compute, element.dtype(), std::move(shape));
  node.value = element;
  return add(std::move(node));
}

Tensor Graph::reduce(Shape shape, Op reducer, Shape reduction, const TermFunction& term) {
  Node node = node_of(NodeKind::Compute, DType::F32, std::move(shape));
  node.reducer = reducer;
  node.reduction = std::move(reduction);
  node.term = term(node.axes(), node.reduction_axes());
  node.dtype = node.accumulator_type = node.term.dtype();
  INGOT_CHECK(node.dtype != DType::Index);
  node.value = node.accumulator();
  return add(std::move(node));
}

Tensor Graph::contract(Shape shape, DType accumulator_type, Shape reduction, const TermFunction& term,
                       const TermFunction& weight) {
  const Tensor result = reduce(std::move(shape), Op::Add, std::move(reduction), term);
  Node& node = result.node();
  node.kind = NodeKind::Contract;
  node.weight = weight(node.axes(), node.reduction_axes());
  node.dtype = node.accumulator_type = accumulator_type;
  node.value = node.accumulator();
  return result;
}

Tensor Graph::reshape(const Tensor& source, Shape shape) {
  Node node = node_of(NodeKind::Reshape, source.dtype(), std::move(shape));
  node.operands = {source.id()};
  return add(std::move(node));
}

Tensor Graph::concat(const std::vector<Tensor>& parts, int axis) {
  Node node = node_of(NodeKind::Concat, parts.at(0).dtype(), parts[0].shape());
  node.axis = axis;
  node.shape.at(axis) = 0;
  for (const Tensor& part : parts) {
    node.operands.push_back(part.id());
    node.shape[axis] = node.shape[axis] + part.dim(axis);
  }
  return add(std::move(node));
}

std::vector<Expr> Graph::input_symbols() const {
  Shape dimensions;
  for (const Port& input : inputs)
    std::ranges::copy(nodes_[input.tensor].shape, std::back_inserter(dimensions));
  return find_all(Op::Var, dimensions);
}

std::vector<TensorId> Graph::results() const {
  std::vector<TensorId> roots;
  roots.reserve(checks.size() + 2 * updates.size() + outputs.size());
  for (const Check& check : checks) roots.push_back(check.condition);
  // Updates come early, so that what they are made from need not be kept until the end.
  for (const StateUpdate& update : updates) roots.insert(roots.end(), {update.state, update.next});
  for (const Port& output : outputs) roots.push_back(output.tensor);
  return roots;
}

std::vector<TensorId> Graph::dependencies(TensorId id) const {
  const Node& node = nodes_[id];
  std::vector<TensorId> found = node.sources();
  if (sizes_.empty()) return found;
  std::vector<Expr> exprs = {node.value, node.term, node.weight, node.trips, node.scratch_bytes};
  if (node.body) exprs.insert(exprs.end(), node.body->parameters.begin(), node.body->parameters.end());
  for (const Shape* shape : {&node.shape, &node.reduction})
    exprs.insert(exprs.end(), shape->begin(), shape->end());
  for (const Expr& used : find_all(Op::Var, exprs)) {
    if (const auto size = sizes_.find(used); size != sizes_.end()) found.push_back(size->second);
  }
  return found;
}

std::vector<TensorId> Graph::order(const std::vector<TensorId>& roots) const {
  enum class Mark : uint8_t { New, Open, Done };
  std::vector<Mark> marks(nodes_.size(), Mark::New);
  std::vector<TensorId> ordered;
  std::vector<TensorId> stack(roots.rbegin(), roots.rend());  // not recursion: chains can be very long
  while (!stack.empty()) {
    const TensorId id = stack.back();
    if (marks[id] == Mark::New) {
      marks[id] = Mark::Open;
      const std::vector<TensorId> sources = dependencies(id);
      for (const TensorId source : std::views::reverse(sources)) {
        INGOT_CHECK(marks[source] != Mark::Open);
        if (marks[source] == Mark::New) stack.push_back(source);
      }
      continue;
    }
    if (marks[id] == Mark::Open) ordered.push_back(id);
    marks[id] = Mark::Done;
    stack.pop_back();
  }
  return ordered;
}

}  // namespace ingot::ir
