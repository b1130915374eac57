#include <algorithm>
#include <utility>

#include "import/onnx/operators.h"
#include "import/onnx/order.h"
#include "ir/rewrite.h"
#include "ops/facts.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

using Iteration = ir::Graph::Iteration;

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

void require_outputs(const Tensors& outputs, size_t least) {
  if (outputs.size() < least) refuse("its body has {} outputs, but needs at least {}", outputs.size(), least);
}

/// `carried` is what the body was given, and `next` what it gave for that. Its outputs from `first_stacked`
/// on are stacked.
Iteration to_iteration(Node& node, const Tensors& carried, const Tensors& next, const Tensors& outputs,
                       size_t first_stacked) {
  Iteration iteration;
  for (size_t k = 0; k < carried.size(); ++k)
    iteration.carried.push_back(ops::spelled_like(next[k], carried[k]));
  for (size_t k = first_stacked; k < outputs.size(); ++k) {
    if (!node.containers().is_tensor(outputs[k])) refuse("output {} of its body must be a tensor", k);
    iteration.stacked.push_back(as_declared(outputs[k], node.body("body").output(static_cast<int>(k))));
  }
  return iteration;
}

/// Whether all that a Loop's body does with a carried value is to append to it, as a Python list's loop does.
bool only_appends(const proto::Graph& body, int carried) {
  if (carried + 2 >= body.input_size() || carried + 1 >= body.output_size()) return false;
  std::string_view name = body.input(carried + 2).name();
  bool appends = false;
  for (const int position : execution_order(body.node())) {
    const proto::Node& node = body.node(position);
    if (!names_read(node).contains(name)) continue;
    const bool is_output = std::ranges::count(body.output(), name, &proto::Value::name) > 0;
    const bool is_append = node.op_type() == "SequenceInsert" && node.input_size() == 2;
    const auto reads_it = [&](const proto::Node& other) { return names_read(other).contains(name); };
    if (is_output || !node.domain().empty() || (!is_append && node.op_type() != "Identity") ||
        node.output_size() != 1 || std::ranges::count_if(body.node(), reads_it) > 1) {
      return false;
    }
    appends = appends || is_append;
    name = node.output(0);
  }
  return appends && name == body.output(carried + 1).name() &&
         std::ranges::count(body.output(), name, &proto::Value::name) == 1;
}

/// While it lives, the nodes that are imported know which iteration they are in.
class InIteration {
 public:
  InIteration(Node& node, const Expr& iteration) : iterations_(node.context().iterations) {
    iterations_.push_back(iteration);
  }
  InIteration(const InIteration&) = delete;
  InIteration& operator=(const InIteration&) = delete;
  ~InIteration() { iterations_.pop_back(); }

 private:
  std::vector<Expr>& iterations_;
};

Outputs call_body(Node& node, const Expr& iteration, const Tensors& values) {
  const InIteration scope(node, iteration);
  Tensors inputs = {node.graph().from_elements(DType::I64, {}, {iteration}),
                    node.graph().from_elements(DType::Bool, {}, {1})};
  inputs.insert(inputs.end(), values.begin(), values.end());
  Outputs outputs = node.call_for_values(node.body("body"), inputs);
  require_outputs(outputs, 1 + values.size());
  const Tensor& flag = outputs[0];
  const bool is_flag = node.containers().is_tensor(flag) && ir::element_count(flag.shape()).is(1);
  if (node.has_input(1) && !is_flag) refuse("its body's condition must be one bool");
  return outputs;
}

/// Whether to go on, given the body's outputs.
Expr condition_in(const Outputs& outputs, Node& node) {
  return node.has_input(1) ? ops::traced_element(outputs[0], 0, node.known()) : ir::bool_const(true);
}

/// A sequence that only grows is empty in the body, and what is added to it there is stacked. Any other
/// travels as its tensors.
Outputs rolled_loop(Node& node, const Expr& trips, const Expr& starts, const Tensors& initial) {
  ir::Graph& graph = node.graph();
  Containers& containers = node.containers();
  Tensors models = initial;
  std::vector<int> growing;
  for (int k = 0; k < std::ssize(initial); ++k) {
    if (containers.sequence_in(initial[k]) == nullptr || !only_appends(node.body("body"), k)) continue;
    growing.push_back(k);
    models[k] = containers.stand_in(Sequence());
  }

  bool may_stop = !starts.is(1);
  Tensor go;
  const auto iterate = [&](const Expr& iteration, const Tensors& carried) {
    ops::assume(graph, iteration < trips);
    const Outputs outputs = call_body(node, iteration, containers.rebuild(models, carried));
    Tensors values(outputs.begin() + 1, outputs.begin() + 1 + std::ssize(models));
    Tensors additions;
    for (const int k : growing) {
      const Sequence* added = containers.sequence_in(std::exchange(values[k], models[k]));
      if (added == nullptr) refuse("its body gives no sequence for carried value {}", k);
      additions.push_back(added->stack());
    }
    if (!std::ranges::equal(values, models, std::bind_front(&Containers::are_alike, &containers)))
      ops::unsupported(
          "changing a sequence's length but by appending, or an optional's presence, at run time");
    Iteration next = to_iteration(node, carried, containers.flatten(values), outputs, 1 + models.size());
    next.stacked.insert(next.stacked.end(), additions.begin(), additions.end());
    if (go.defined()) next.go_on = outputs[0];
    may_stop = may_stop || !condition_in(outputs, node).is(1);
    return next;
  };
  const Tensors carried = containers.flatten(models);
  Tensors results;
  // Exporters give a plain `for` a condition that stays true. Without it, the stacks have known lengths.
  if (!may_stop) results = graph.loop(trips, go, carried, iterate);
  if (may_stop) {
    go = node.boolean(1);
    results = graph.loop(trips, go, carried, iterate);
  }

  Outputs outputs = containers.rebuild(models, results);
  auto addition = results.end() - std::ssize(growing);
  outputs.insert(outputs.end(), results.begin() + std::ssize(carried), addition);
  for (const int k : growing) {
    const Tensor& added = *addition++;  // [iterations, elements of each, ...]
    const Shape shape = ops::replaced(ops::tail(added.shape(), 1), 0, added.dim(0) * added.dim(1));
    outputs[k] = containers.stand_in(
        containers.sequence_in(initial[k])->followed_by(Sequence::of_slices(ops::reshape(added, shape))));
  }
  return outputs;
}

/// Imports the body once for each iteration. It gives up unless their number is known, and small.
std::optional<Outputs> unrolled_loop(Node& node, const Expr& trips, Expr go, Tensors values) {
  constexpr int64_t kMostIterations = 1024;
  std::vector<Tensors> slices(std::max<int64_t>(node.output_count() - std::ssize(values), 0));
  for (int64_t iteration = 0; !go.is(0) && !trips.is(iteration); ++iteration) {
    if (!go.is_const() || !trips.is_const() || iteration == kMostIterations) return std::nullopt;
    const Outputs outputs = call_body(node, iteration, values);
    require_outputs(outputs, 1 + values.size() + slices.size());
    const Tensors stacked = to_iteration(node, {}, {}, outputs, 1 + values.size()).stacked;
    for (size_t k = 0; k < slices.size(); ++k) slices[k].push_back(stacked[k]);
    std::copy_n(outputs.begin() + 1, values.size(), values.begin());
    go = condition_in(outputs, node);
  }
  for (const Tensors& stack : slices) {
    if (stack.empty()) return std::nullopt;
    values.push_back(Sequence(stack).stack());
  }
  return values;
}

Outputs loop(Node& node) {
  if (!node.has_input(0) && !node.has_input(1))
    refuse("it has neither a count nor a condition, so it never ends");
  Expr trips = ops::kMaxDimension;
  if (node.has_input(0)) {
    node.whole(0);
    trips =
        ops::to_size(node.graph(), node.traced_scalar(0), {0, ops::kMaxDimension}, ops::Outside::IsClamped);
  }
  Expr starts = ir::bool_const(true);
  if (node.has_input(1)) {
    node.boolean(1);
    starts = node.traced_scalar(1);
  }
  Tensors initial;
  for (int position = 2; position < node.input_count(); ++position) initial.push_back(node.value(position));
  try {
    return rolled_loop(node, trips, starts, initial);
  } catch (const UserError&) {
    // Iterations that differ in their ranks, or in the shapes or the number of their tensors, share no code.
    if (std::optional<Outputs> outputs = unrolled_loop(node, trips, starts, initial))
      return *std::move(outputs);
    throw;
  }
}

Integers one_for_each(Node& node, const std::string& name, size_t count) {
  Integers values = node.integers(name, Integers(count, 0));
  if (values.size() != count)
    refuse("the attribute '{}' has {} values, but needs {}", name, values.size(), count);
  return values;
}

/// The last of a Scan's `inputs`, which are taken from it.
Tensors take_scanned(Node& node, Tensors& inputs) {
  const int64_t count = node.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) refuse("it cannot scan {} of {} inputs", count, inputs.size());
  Tensors scanned(inputs.end() - count, inputs.end());
  inputs.resize(inputs.size() - count);
  return scanned;
}

Tensors scan_along(Node& node, const Tensors& initial, const Tensors& scanned, const Integers& axes,
                   const Integers& backwards) {
  const auto axis_of = [&](size_t k) { return ops::to_axis(axes[k], scanned[k].rank()); };
  const Expr steps = scanned[0].dim(axis_of(0));
  for (size_t k = 1; k < scanned.size(); ++k)
    ops::require(node.graph(), equal(scanned[k].dim(axis_of(k)), steps),
                 "the scanned inputs differ in length");
  return node.graph().loop(steps, {}, initial, [&](const Expr& iteration, const Tensors& carried) {
    const InIteration scope(node, iteration);
    Tensors inputs = carried;
    for (size_t k = 0; k < scanned.size(); ++k)
      inputs.push_back(
          ops::slice_at(scanned[k], axis_of(k), backwards[k] != 0 ? steps - 1 - iteration : iteration));
    const Outputs outputs = node.call(node.body("body"), inputs);
    require_outputs(outputs, carried.size());
    return to_iteration(node, carried, outputs, outputs, carried.size());
  });
}

/// At opset 8, each row of a batch is scanned by itself, and may have a length of its own.
Outputs batched_scan(Node& node) {
  ir::Graph& graph = node.graph();
  Tensors all;
  for (int position = 1; position < node.input_count(); ++position) all.push_back(node.input(position));
  Tensors states = all;
  const Tensors scanned = take_scanned(node, states);
  for (const Tensor& x : scanned) ops::require_min_rank(x, 2, "a scanned input");
  const Expr batch = scanned[0].dim(0);
  const Expr steps = scanned[0].dim(1);
  for (const Tensor& x : scanned)
    ops::require(graph, equal(x.dim(1), steps), "the scanned inputs differ in length");
  for (const Tensor& x : all)
    ops::require(graph, equal(x.dim(ops::to_axis(0, x.rank())), batch), "the batch sizes differ");
  if (node.has_input(0)) ops::require_shape(node.whole(0), {batch}, "the list of lengths");
  return graph.loop(batch, {}, {}, [&](const Expr& row, const Tensors&) {
    const InIteration scope(node, row);
    const Expr length = node.has_input(0) ? ops::to_size(graph, node.whole(0)({row})) : steps;
    ops::require(graph, length <= steps, "a length is more than the inputs have");
    Tensors initial;
    for (const Tensor& x : all) initial.push_back(ops::slice_at(x, 0, row));
    Tensors rows = take_scanned(node, initial);
    for (Tensor& x : rows) x = ops::slice(x, 0, 0, length);
    Tensors results = scan_along(node, initial, rows, Integers(rows.size(), 0),
                                 one_for_each(node, "directions", rows.size()));
    for (Tensor& stack : std::span(results).subspan(initial.size())) {
      stack = graph.compute(ops::replaced(stack.shape(), 0, steps), [&](const Indices& i) {
        return stack.padded(i, ir::int_const(stack.dtype(), 0));
      });
    }
    return Iteration{.stacked = results};
  });
}

Outputs scan(Node& node) {
  if (node.opset() < 9) return batched_scan(node);
  Tensors initial = node.all(&Node::input);
  const Tensors scanned = take_scanned(node, initial);
  Tensors results = scan_along(node, initial, scanned, one_for_each(node, "scan_input_axes", scanned.size()),
                               one_for_each(node, "scan_input_directions", scanned.size()));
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

OperatorTable loop_operators() {
  return {{"Loop", {loop, "a carried sequence may only be appended to, unless the count is known"}},
          {"Scan", scan}};
}

}  // namespace ingot::import::onnx
