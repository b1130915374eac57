// Runs whole graphs, node by node in the order of their Schedule.
#include <algorithm>

#include "ir/evaluate.h"
#include "ir/schedule.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

class Interpreter {
 public:
  Interpreter(const Graph& graph, Values inputs, Bindings symbols)
      : graph_(graph), values_(std::move(inputs)), symbols_(std::move(symbols)) {}

  std::vector<Array> run(const std::vector<TensorId>& wanted, const std::vector<Check>& checks) {
    std::vector<TensorId> roots;
    roots.reserve(checks.size() + wanted.size());
    for (const Check& check : checks) roots.push_back(check.condition);
    roots.insert(roots.end(), wanted.begin(), wanted.end());
    std::vector<TensorId> top = graph_.order(roots);
    // Constant folding calls this often, on a small part of a large graph.
    if (std::ranges::any_of(top, [&](TensorId id) { return !graph_[id].regions.empty(); })) {
      schedule_ = std::make_unique<Schedule>(graph_, roots);
      top = schedule_->nodes_in(Schedule::kTop);
    }
    std::unordered_map<TensorId, TensorId> last_user;
    for (const TensorId id : top) note_uses(id, id, last_user);
    for (const TensorId id : wanted) last_user.erase(id);
    std::unordered_map<TensorId, std::vector<TensorId>> dead_after;
    for (const auto& [id, user] : last_user) dead_after[user].push_back(id);

    for (const TensorId id : top) {
      step(id, checks);
      for (const TensorId dead : dead_after[id]) values_.erase(dead);
    }
    std::vector<Array> results;
    results.reserve(wanted.size());
    for (const TensorId id : wanted)
      results.push_back({extents_of(graph_[id].shape, symbols_), values_.at(id)});
    return results;
  }

 private:
  /// What a region reads must live until its outermost If or Loop, `user`, is done.
  void note_uses(TensorId id, TensorId user, std::unordered_map<TensorId, TensorId>& last_user) const {
    for (const TensorId source : graph_[id].sources()) last_user[source] = user;
    for (size_t region = 0; region < graph_[id].regions.size(); ++region) {
      for (const TensorId inner : schedule_->nodes_in(schedule_->scope_inside(id, region)))
        note_uses(inner, user, last_user);
    }
  }

  static bool is_true(const Bytes& flag) { return flag.view().front() != std::byte{0}; }

  void enforce(const Check& check) const {
    if (!is_true(values_.at(check.condition))) refuse("{}", check.message);
  }

  void step(TensorId id, const std::vector<Check>& checks) {
    const Node& node = graph_[id];
    switch (node.kind) {
      case NodeKind::Input:
      case NodeKind::Parameter: INGOT_CHECK(values_.contains(id)); break;
      case NodeKind::State: values_.try_emplace(id, node.data); break;
      case NodeKind::Size:
        if (!node.operands.empty()) bind_size(node);
        break;
      case NodeKind::If: results_[id] = run_region(id, is_true(values_.at(node.operands[0])) ? 0 : 1); break;
      case NodeKind::Loop: results_[id] = run_loop(id); break;
      case NodeKind::Result: values_[id] = results_.at(node.operands[0]).at(node.axis); break;
      default: values_[id] = evaluate_node(graph_, node, values_, symbols_);
    }
    for (const Check& check : checks) {
      if (check.condition == id) enforce(check);
    }
  }

  void bind_size(const Node& size) {
    const TensorId source = size.operands[0];
    const Node scalar{.dtype = graph_[source].dtype, .data = values_.at(source)};
    const Interval bounds = size.symbol.bounds();
    symbols_[size.symbol] = std::clamp(constant_element(scalar, 0).attribute(), bounds.min, bounds.max);
  }

  std::vector<Bytes> run_region(TensorId control, size_t position) {
    const Region& region = graph_[control].regions[position];
    const Schedule::Scope scope = schedule_->scope_inside(control, position);
    for (const Check& check : region.checks) {
      if (schedule_->scope_of(check.condition) != scope) enforce(check);
    }
    for (const TensorId id : schedule_->nodes_in(scope)) step(id, region.checks);
    std::vector<Bytes> results;
    results.reserve(region.results.size());
    for (const TensorId result : region.results) results.push_back(values_.at(result));
    return results;
  }

  std::vector<Bytes> run_loop(TensorId id) {
    const Node& loop = graph_[id];
    std::vector<Bytes> carried;
    carried.reserve(loop.regions[0].results.size());
    for (const TensorId start : loop.operands) carried.push_back(values_.at(start));
    std::vector<std::vector<std::byte>> stacks(loop.regions[0].results.size() - carried.size());
    const int64_t trips = extents_of({loop.trips}, symbols_)[0];
    for (int64_t iteration = 0; iteration < trips && (!loop.stops_early || is_true(carried[0]));
         ++iteration) {
      for (size_t k = 0; k < carried.size(); ++k) values_[loop.parameters[k]] = carried[k];
      symbols_[graph_[loop.parameters.back()].symbol] = iteration;
      const std::vector<Bytes> results = run_region(id, 0);
      std::copy_n(results.begin(), carried.size(), carried.begin());
      for (size_t k = 0; k < stacks.size(); ++k)
        std::ranges::copy(results[carried.size() + k].view(), std::back_inserter(stacks[k]));
    }
    for (std::vector<std::byte>& stack : stacks) carried.push_back(Bytes::own(std::move(stack)));
    return carried;
  }

  const Graph& graph_;
  Values values_;
  Bindings symbols_;
  std::unique_ptr<Schedule> schedule_;
  std::unordered_map<TensorId, std::vector<Bytes>> results_;  ///< of each If and Loop
};

void bind_dimensions(const Port& port, const Shape& shape, const Array& input, Bindings& symbols) {
  const auto refuse_shape = [&](const std::string& reason) {
    refuse("input '{}' has shape [{}], but the model needs {}{}", port.name, fmt::join(input.shape, ", "),
           to_string(shape), reason);
  };
  if (shape.size() != input.shape.size()) refuse_shape("");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr& dimension = shape[axis];
    const int64_t size = input.shape[axis];
    if (dimension.is_const()) {
      if (dimension != size) refuse_shape("");
    } else if (!dimension.bounds().contains({size, size})) {
      refuse_shape(fmt::format(", where {} is from {} to {}", to_string(dimension), dimension.bounds().min,
                               dimension.bounds().max));
    } else if (const Expr& earlier = symbols.try_emplace(dimension, size).first->second; earlier != size) {
      refuse_shape(fmt::format(", where {} is already {}", to_string(dimension), to_string(earlier)));
    }
  }
}

std::vector<Bytes> data_of(const std::vector<Array>& arrays) {
  std::vector<Bytes> data(arrays.size());
  std::ranges::transform(arrays, data.begin(), &Array::data);
  return data;
}

}  // namespace

std::vector<Bytes> evaluate(const Graph& graph, const std::vector<TensorId>& wanted, Values inputs) {
  return data_of(Interpreter(graph, std::move(inputs), {}).run(wanted, {}));
}

std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs,
                             const std::vector<TensorId>& wanted) {
  INGOT_CHECK(inputs.size() == graph.inputs.size());
  Values values;
  Bindings symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    bind_dimensions(port, graph[port.tensor].shape, inputs[i], symbols);
    values[port.tensor] = inputs[i].data;
  }
  return Interpreter(graph, std::move(values), std::move(symbols)).run(wanted, graph.checks);
}

std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs) {
  std::vector<TensorId> outputs(graph.outputs.size());
  std::ranges::transform(graph.outputs, outputs.begin(), &Port::tensor);
  return interpret(graph, inputs, outputs);
}

std::vector<Bytes> run(const Graph& graph, const std::vector<Bytes>& inputs) {
  std::vector<Array> arrays;
  arrays.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    arrays.push_back({extents_of(graph[graph.inputs.at(i).tensor].shape, {}), inputs[i]});
  return data_of(interpret(graph, arrays));
}

}  // namespace ingot::ir
