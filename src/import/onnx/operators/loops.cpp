#include <algorithm>

#include "import/onnx/operators.h"
#include "import/onnx/schema.pb.h"
#include "ir/rewrite.h"
#include "ops/facts.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

using Iteration = ir::Graph::Iteration;
using Tensors = std::vector<Tensor>;

/// Slices must have one shape to be stacked. Where the data decides a size, the body's declaration settles
/// it.
Tensor as_declared(const Tensor& x, const proto::Value& declaration) {
  const auto& declared = declaration.type().tensor_type().shape().dim();
  const std::vector<Expr> of_inputs = x.graph().input_symbols();
  Shape shape = x.shape();
  for (int axis = 0; declared.size() == x.rank() && axis < x.rank(); ++axis) {
    const bool follows_inputs =
        std::ranges::all_of(ir::find_all(ir::Op::Var, {shape[axis]}),
                            [&](const Expr& used) { return std::ranges::count(of_inputs, used) > 0; });
    if (!follows_inputs && declared[axis].dim_value() > 0) shape[axis] = declared[axis].dim_value();
  }
  ops::require_shape(x, shape, "a stacked value");
  return ops::respelled(x, shape);
}

/// Divides the body's outputs, from `first` on, into carried and stacked ones.
Iteration to_iteration(const proto::Graph& body, const Tensors& outputs, size_t first,
                       const Tensors& carried) {
  if (outputs.size() < first + carried.size())
    refuse("its body has {} outputs, but needs at least {}", outputs.size(), first + carried.size());
  Iteration next;
  for (size_t k = 0; k < carried.size(); ++k)
    next.carried.push_back(ops::spelled_like(outputs[first + k], carried[k]));
  for (size_t k = first + carried.size(); k < outputs.size(); ++k)
    next.stacked.push_back(as_declared(outputs[k], body.output(static_cast<int>(k))));
  return next;
}

Outputs loop(Node& node) {
  ir::Graph& graph = node.graph();
  if (!node.has_input(0) && !node.has_input(1))
    refuse("it has neither a count nor a condition, so it never ends");
  Expr trips = ops::kMaxDimension;
  if (node.has_input(0)) {
    node.whole(0);
    trips = ops::to_size(graph, node.traced_scalar(0), {0, ops::kMaxDimension}, ops::Outside::IsClamped);
  }
  Tensors initial;
  for (int position = 2; position < node.input_count(); ++position) initial.push_back(node.input(position));
  const proto::Graph& body = node.body("body");

  const auto is_true = [&](const Tensor& flag) {
    return ir::element_count(flag.shape()).is(1) && ops::traced_element(flag, 0, node.known()).is(1);
  };
  bool may_stop = node.has_input(1) && !is_true(node.boolean(1));
  Tensor go;
  const auto iterate = [&](const Expr& iteration, const Tensors& carried) {
    ops::assume(graph, iteration < trips);
    Tensors inputs = {graph.from_elements(DType::I64, {}, {iteration}),
                      graph.from_elements(DType::Bool, {}, {1})};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const Outputs outputs = node.call(body, inputs);
    Iteration next = to_iteration(body, outputs, 1, carried);
    if (go.defined()) next.go_on = outputs[0];
    may_stop = may_stop || (node.has_input(1) && !is_true(outputs[0]));
    return next;
  };
  // Exporters give a plain `for` a condition that stays true. Without it, the stacks have known lengths.
  if (!may_stop) {
    const Tensors results = graph.loop(trips, go, initial, iterate);
    if (!may_stop) return results;
  }
  go = node.boolean(1);
  return graph.loop(trips, go, initial, iterate);
}

Integers one_for_each(Node& node, const std::string& name, size_t count) {
  Integers values = node.integers(name, Integers(count, 0));
  if (values.size() != count)
    refuse("the attribute '{}' has {} values, but needs {}", name, values.size(), count);
  return values;
}

Outputs scan(Node& node) {
  if (node.opset() < 9) ops::unsupported("Scan before opset 9");
  const Tensors all = node.all(&Node::input);
  const int64_t count = node.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(all)) refuse("it cannot scan {} of {} inputs", count, all.size());
  const Tensors initial(all.begin(), all.end() - count);
  const Tensors scanned(all.end() - count, all.end());
  const Integers axes = one_for_each(node, "scan_input_axes", count);
  const Integers backwards = one_for_each(node, "scan_input_directions", count);
  const auto axis_of = [&](size_t k) { return ops::to_axis(axes[k], scanned[k].rank()); };
  const Expr steps = scanned[0].dim(axis_of(0));
  for (size_t k = 1; k < scanned.size(); ++k)
    ops::require(node.graph(), equal(scanned[k].dim(axis_of(k)), steps),
                 "the scanned inputs differ in length");

  const proto::Graph& body = node.body("body");
  Tensors results = node.graph().loop(steps, {}, initial, [&](const Expr& iteration, const Tensors& carried) {
    Tensors inputs = carried;
    for (size_t k = 0; k < scanned.size(); ++k)
      inputs.push_back(
          ops::slice_at(scanned[k], axis_of(k), backwards[k] != 0 ? steps - 1 - iteration : iteration));
    return to_iteration(body, node.call(body, inputs), 0, carried);
  });
  const size_t stacks = results.size() - initial.size();
  const Integers output_axes = one_for_each(node, "scan_output_axes", stacks);
  const Integers prepends = one_for_each(node, "scan_output_directions", stacks);
  for (size_t k = 0; k < stacks; ++k) {
    Tensor& stack = results[initial.size() + k];
    ops::Axes order = ops::axis_range(1, stack.rank());
    order.insert(order.begin() + ops::to_axis(output_axes[k], stack.rank()), 0);
    stack = ops::transpose(prepends[k] != 0 ? ops::reverse(stack, 0) : stack, order);
  }
  return results;
}

}  // namespace

OperatorTable loop_operators() { return {{"Loop", loop}, {"Scan", scan}}; }

}  // namespace ingot::import::onnx
