// Operators on sequences and optionals. See containers.h.
#include <algorithm>

#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

Tensor result(Node& node, const Sequence& sequence) { return node.containers().stand_in(sequence); }

Tensor move_axis(const Tensor& x, int from, int to) {
  ops::Axes order = ops::axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return ops::transpose(x, order);
}

/// An input that counts from the end of the elements if it is negative, and may be at most `last`.
Tensors::iterator place_in(Tensors& elements, Node& node, int position, int64_t last) {
  node.scalar(position);
  const int64_t given = node.known_integers(position).front();
  if (given < -std::ssize(elements) || given > last)
    refuse("the position {} is outside a sequence of {} tensors", given, elements.size());
  return (given < 0 ? elements.end() : elements.begin()) + given;
}

Tensor construct(Node& node) {
  const Tensors elements = node.all(&Node::input);
  ops::require_same_type(elements);
  return result(node, Sequence(elements));
}

Tensor empty(Node& node) {
  node.ignore("dtype");
  return result(node, Sequence());
}

Tensor element_at(Node& node) {
  const Sequence& sequence = node.sequence(0);
  if (!node.scalar(1).is_const() || sequence.is_stacked())
    return ops::gather(sequence.stack(), ops::reshape(node.whole(1), {}), 0, node.known());
  Tensors elements = sequence.elements();
  return *place_in(elements, node, 1, std::ssize(elements) - 1);
}

Tensor insert(Node& node) {
  if (!node.has_input(2)) return result(node, node.sequence(0).followed_by(Sequence({node.input(1)})));
  Tensors elements = node.sequence(0).elements();
  elements.insert(place_in(elements, node, 2, std::ssize(elements)), node.input(1));
  return result(node, Sequence(elements));
}

Tensor erase(Node& node) {
  Tensors elements = node.sequence(0).elements();
  if (elements.empty()) refuse("the sequence is empty");
  elements.erase(node.has_input(1) ? place_in(elements, node, 1, std::ssize(elements) - 1)
                                   : elements.end() - 1);
  return result(node, Sequence(elements));
}

/// Pieces of one size, but for a shorter last one.
Shape piece_sizes(const Expr& total, const Expr& piece, ir::Graph& graph) {
  ops::require(graph, piece > 0, "the size of the pieces is not positive");
  const int64_t count = ops::fixed(ceil_div(total, piece), "the number of pieces");
  if (count > ops::kMaxKnownElements) ops::unsupported("splitting a tensor into {} pieces", count);
  Shape sizes(count, piece);
  if (count > 0) sizes.back() = total - piece * (count - 1);
  return sizes;
}

Tensor split(Node& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  // ONNX says that a given size overrides this, but PyTorch's `unbind` gives the size 1 and relies on it.
  const bool keeps_axis = node.flag("keepdims", true);
  const Shape sizes = node.has_input(1) ? node.dimensions(1) : Shape{1};
  const bool is_listed = node.has_input(1) && node.input(1).rank() > 0;
  if (!is_listed && sizes.front().is(1)) {
    const Tensor stack = move_axis(x, axis, 0);
    return result(node, Sequence::of_slices(keeps_axis ? ops::unsqueeze(stack, {axis + 1}) : stack));
  }
  const Shape pieces = is_listed ? sizes : piece_sizes(x.dim(axis), sizes.front(), node.graph());
  return result(node, Sequence(ops::split(x, axis, pieces)));
}

Tensor concat(Node& node) {
  const Sequence& sequence = node.sequence(0);
  const bool adds_axis = node.flag("new_axis");
  if (sequence.length().is(0)) refuse("the sequence is empty");
  if (!sequence.is_stacked()) {
    Tensors parts = sequence.elements();
    const int axis = node.axis(parts.front().rank() + (adds_axis ? 1 : 0));
    for (Tensor& part : parts) part = adds_axis ? ops::unsqueeze(part, {axis}) : part;
    return ops::concat(parts, axis);
  }
  const Tensor stack = sequence.stack();
  const int axis = node.axis(stack.rank() - (adds_axis ? 0 : 1));
  const Tensor moved = move_axis(stack, 0, axis);
  if (adds_axis) return moved;
  const Shape slice = ops::tail(stack.shape(), 1);
  return ops::reshape(moved, ops::replaced(slice, axis, stack.dim(0) * slice[axis]));
}

Outputs map(Node& node) {
  const size_t length = node.sequence(0).elements().size();
  std::vector<Tensors> arguments(length);
  for (const Tensor& value : node.all(&Node::value)) {
    const Sequence* sequence = node.containers().sequence_in(value);
    const Tensors elements = sequence != nullptr ? sequence->elements() : Tensors(length, value);
    if (elements.size() != length)
      refuse("its sequences have the lengths {} and {}", length, elements.size());
    for (size_t k = 0; k < length; ++k) arguments[k].push_back(elements[k]);
  }
  const proto::Graph& body = node.body("body");
  std::vector<Tensors> lists(node.output_count());
  for (const Tensors& inputs : arguments) {
    const Outputs outputs = node.call(body, inputs);
    if (outputs.size() != lists.size())
      refuse("its body has {} outputs, but needs {}", outputs.size(), lists.size());
    for (size_t k = 0; k < lists.size(); ++k) lists[k].push_back(outputs[k]);
  }
  Outputs results;
  for (const Tensors& list : lists) results.push_back(result(node, Sequence(list)));
  return results;
}

Tensor make_optional(Node& node) {
  node.ignore("type");
  return node.has_input(0) ? node.value(0) : node.containers().empty_optional();
}

Tensor has_element(Node& node) {
  const bool has_one = node.has_input(0) && !node.containers().is_empty_optional(node.value(0));
  return node.graph().from_elements(DType::Bool, {}, {ir::bool_const(has_one)});
}

Tensor get_element(Node& node) {
  if (node.containers().is_empty_optional(node.value(0))) refuse("the optional is empty");
  return node.value(0);
}

}  // namespace

OperatorTable sequence_operators() {
  return {
      {"SequenceConstruct", construct},
      {"SequenceEmpty", empty},
      {"SequenceLength",
       [](Node& node) { return node.graph().from_elements(DType::I64, {}, {node.sequence(0).length()}); }},
      {"SequenceAt", element_at},
      {"SequenceInsert", {insert, "the position must be known"}},
      {"SequenceErase", {erase, "the position must be known"}},
      {"SplitToSequence", split},
      {"ConcatFromSequence", concat},
      {"SequenceMap", {map, "the length must be known"}},
      {"Optional", make_optional},
      {"OptionalHasElement", has_element},
      {"OptionalGetElement", get_element},
  };
}

}  // namespace ingot::import::onnx
