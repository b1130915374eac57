// A band is an ordinary Loop, so the evaluator and the kernels need to know nothing of it. In an iteration,
//
//   new    = the layer, for rows `first` to `first + count`
//   held   = concat(carried, new)          what readers read, from row `base` of the tensor on
//   carry    held[shift...]                or all of `held`, if the tensor is needed whole
//
// where the counts are symbols that the host program works out from the iteration. Carried values start with
// no rows. Padding is still a condition on the row of the whole tensor.
#include <algorithm>
#include <numeric>

#include "ir/rewrite.h"
#include "passes/bands/band.h"

namespace ingot::passes::bands {
namespace {

using namespace ir;

/// A shape or indices, in the order of a stage's axes.
Indices as_staged(const Layer& layer, Indices indices) {
  if (layer.is_turned)
    std::rotate(indices.begin(), indices.begin() + layer.axis, indices.begin() + layer.axis + 1);
  return indices;
}

Indices as_whole(const Layer& layer, Indices indices) {
  if (layer.is_turned) std::rotate(indices.begin(), indices.begin() + 1, indices.begin() + layer.axis + 1);
  return indices;
}

class LoopBuilder {
 public:
  LoopBuilder(Graph& graph, const Band& band, Origins& origins)
      : graph_(graph), origins_(origins), band_(band), stages_(band.stages()) {
    start_ = std::ranges::min(stages_, {}, &Stage::start).start();
    // With one trip, the iteration would be no symbol.
    trips_ = std::max<int64_t>(std::ranges::max(stages_, {}, &Stage::finish).finish() - start_, 2);
  }

  std::vector<TensorId> run() {
    const TensorId first_new = graph_.size();
    graph_.work_for({});
    graph_.loop(trips_, {}, {}, [&](const Expr& iteration, const std::vector<Tensor>&) {
      iteration_ = iteration;
      for (int64_t i = 0; i < trips_; ++i) values_[iteration].push_back(i);
      for (const Stage& stage : stages_) add_stage(stage);
      for (Carried& carried : carried_) {
        if (!carried.next.defined()) carried.next = rows_to_carry(*carried.stage);
      }
      return Graph::Iteration{};
    });
    const TensorId loop = graph_.size() - 1;
    graph_[loop].is_band = true;
    std::vector<TensorId> redefined;
    for (const Carried& carried : carried_) {
      if (attach(carried, loop)) redefined.push_back(carried.stage->layer->id);
    }
    std::vector<TensorId> order(graph_.size() - first_new);
    std::iota(order.begin(), order.end(), first_new);
    order.insert(order.end(), redefined.begin(), redefined.end());
    return order;
  }

 private:
  /// The rows of a layer that an iteration has, from `base` on.
  struct Held {
    const Stage* stage = nullptr;
    Tensor tensor;
    Expr base;
  };
  struct Carried {
    const Stage* stage = nullptr;
    Tensor initial;
    Tensor parameter;
    Tensor next;
  };

  /// A symbol for a formula of other symbols, with exact bounds. Formulas that always agree share one.
  Expr size(const Expr& formula) {
    std::vector<int64_t> values(trips_);
    for (int64_t i = 0; i < trips_; ++i) {
      const auto at = [&](const Expr& part) { return is_symbol(part) ? Expr(values_.at(part)[i]) : part; };
      values[i] = rewrite(formula, at).attribute();
    }
    const auto [least, most] = std::ranges::minmax(values);
    if (least == most) return least;
    Expr& symbol = symbols_[values];
    if (!symbol.defined()) {
      symbol = graph_.size_from(graph_.from_elements(DType::I32, {}, {formula}), {least, most});
      values_[symbol] = std::move(values);
    }
    return symbol;
  }

  /// The row `behind` rows before the first that the stage computes, `later` iterations on.
  Expr row(const Stage& stage, int64_t later = 0, int64_t behind = 0) const {
    const auto& [rate, lead] = stage.pace;
    return clamp(((iteration_ + start_ + later) * rate.over + lead) / rate.under - behind, 0,
                 stage.layer->rows);
  }

  Expr base_row(const Stage& stage, int64_t later = 0) const {
    return stage.keeping == Keeping::Whole ? 0 : row(stage, later, stage.carried_rows);
  }

  static Shape shape_of(const Layer& layer, Shape whole, const Expr& rows) {
    whole[layer.axis] = rows;
    return as_staged(layer, std::move(whole));
  }

  static int axis_of(const Layer& layer) { return layer.is_turned ? 0 : layer.axis; }

  /// Makes a Read of a stage read its held rows. A kernel needs only one symbol for how far they are shifted.
  Expr redirect(const Expr& part) {
    if (part.op() != Op::Read || !held_.contains(tensor_of(part))) return part;
    const Held& held = held_.at(tensor_of(part));
    Indices indices = part.args();
    Expr& index = indices[held.stage->layer->axis];
    index = index - held.base;
    const Expr rest = rewrite(index, [](const Expr& x) { return is_symbol(x) ? Expr(0) : x; });
    const std::vector<Expr> variables = find_all(Op::Var, {index - rest});
    if (variables.size() > 1 && std::ranges::all_of(variables, is_symbol) && !index.reads_memory())
      index = rest + size(index - rest);
    return held.tensor(as_staged(*held.stage->layer, std::move(indices)));
  }

  Tensor add_rebound(Node node, const Bindings& axes) {
    node.transform([&](const Expr& expr) {
      return rewrite(substitute(expr, axes), [&](const Expr& part) { return redirect(part); });
    });
    node.origin = 0;
    return graph_.add(std::move(node));
  }

  /// So many rows of a layer, or of a part of one that is a Concat.
  Tensor add_rows(const Layer& layer, Node node, const Expr& first, const Expr& count) {
    const Indices whole_axes = node.axes();
    node.shape = shape_of(layer, node.shape, count);
    Indices indices = as_whole(layer, node.axes());
    indices[layer.axis] = indices[layer.axis] + first;
    return add_rebound(std::move(node), ir::bind(whole_axes, indices));
  }

  Tensor add_concat(const Layer& layer, const Expr& first, const Expr& count) {
    std::vector<Tensor> parts;
    for (const TensorId operand : graph_[layer.id].operands) {
      const Node part{.dtype = graph_[operand].dtype,
                      .shape = graph_[operand].shape,
                      .value = element_of_part(graph_, operand)};
      const auto held = held_.find(tensor_of(part.value));
      const bool is_in_place = held != held_.end() && held->second.stage->keeping == Keeping::Part;
      parts.push_back(is_in_place ? graph_.reshape(held->second.tensor, shape_of(layer, part.shape, count))
                                  : add_rows(layer, part, first, count));
    }
    return graph_.concat(parts, graph_[layer.id].axis);
  }

  Tensor filled(DType dtype, Shape shape, const Expr& value) {
    return graph_.add({.dtype = dtype, .shape = std::move(shape), .value = value});
  }

  void add_accumulation(const Stage& stage, const Expr& first, const Expr& count) {
    const Layer& layer = *stage.layer;
    Node node = graph_[layer.id];
    node.name.clear();
    node.dtype = node.accumulator_type;
    const Tensor initial = filled(node.dtype, node.shape, identity_of(node.reducer, node.dtype));
    const Tensor totals = graph_.add({.kind = NodeKind::Parameter, .dtype = node.dtype, .shape = node.shape});
    const Expr whole_axis = node.reduction_axes()[layer.axis];
    node.reduction[layer.axis] = count * layer.terms_per_row;
    node.value = apply(node.reducer, {node.accumulator(), totals(node.axes())});
    const Expr index = first * layer.terms_per_row + node.reduction_axes()[layer.axis];
    carried_.push_back({&stage, initial, totals, add_rebound(std::move(node), {{whole_axis, index}})});
    origins_[carried_.back().next.id()] = {layer.id, stage.calls()};
  }

  /// The count of carried rows, which is also where the new ones are written.
  Expr carried_count(const Stage& stage) { return size(size(row(stage)) - size(base_row(stage))); }

  void add_stage(const Stage& stage) {
    const Layer& layer = *stage.layer;
    const Node& whole = graph_[layer.id];
    graph_.current_layers = whole.layers;
    const Expr first = size(row(stage));
    const Expr count = size(row(stage, 1) - first);
    if (stage.keeping == Keeping::Reduced) return add_accumulation(stage, first, count);
    const Stage* container = &stage;
    while (container->keeping == Keeping::Part) container = &band_.at(container->layer->uses.front().reader);
    const Expr kept = carried_count(*container);

    const Tensor fresh =
        layer.is_concat ? add_concat(layer, first, count) : add_rows(layer, whole, first, count);
    fresh.node().name = whole.name;
    origins_[fresh.id()] = {layer.id, stage.calls()};
    Held& held = held_[layer.id] = {&stage, fresh, first};
    if (stage.keeping == Keeping::Passed || stage.keeping == Keeping::Part) return;

    const Tensor initial = filled(whole.dtype, shape_of(layer, whole.shape, 0), int_const(whole.dtype, 0));
    const Tensor parameter = graph_.add(
        {.kind = NodeKind::Parameter, .dtype = whole.dtype, .shape = shape_of(layer, whole.shape, kept)});
    const Tensor old =
        stage.keeping == Keeping::Staged ? graph_.compute(parameter.shape(), parameter) : parameter;
    held = {&stage, graph_.concat({old, fresh}, axis_of(layer)), size(base_row(stage))};
    // Resident rows slide last, when their readers are done.
    Tensor next;
    if (stage.keeping != Keeping::Resident)
      next = stage.keeping == Keeping::Whole ? held.tensor : rows_to_carry(stage);
    carried_.push_back({&stage, initial, parameter, next});
  }

  Tensor rows_to_carry(const Stage& stage) {
    const Layer& layer = *stage.layer;
    const Held& held = held_.at(layer.id);
    graph_.current_layers = graph_[layer.id].layers;
    const Expr shift = size(base_row(stage, 1) - held.base);
    const Expr count = size(held.tensor.dim(axis_of(layer)) - shift);
    return graph_.compute(shape_of(layer, graph_[layer.id].shape, count), [&](Indices i) {
      i[axis_of(layer)] = i[axis_of(layer)] + shift;
      return held.tensor(i);
    });
  }

  /// Returns whether the layer's own node is now made from the Loop's result.
  bool attach(const Carried& carried, TensorId id) {
    Node& loop = graph_[id];
    Node result{.kind = NodeKind::Result, .operands = {id}, .axis = static_cast<int>(loop.operands.size())};
    loop.operands.push_back(carried.initial.id());
    loop.parameters.insert(loop.parameters.end() - 1, carried.parameter.id());
    loop.regions.front().results.push_back(carried.next.id());

    Node& node = graph_[carried.stage->layer->id];
    result.dtype = carried.next.dtype();
    result.shape = node.shape;
    result.layers = node.layers;
    if (carried.stage->keeping == Keeping::Whole) {
      result.name = node.name;
      node = std::move(result);
      return true;
    }
    if (carried.stage->keeping != Keeping::Reduced) return false;
    const Expr total = graph_.add(std::move(result))(node.axes());
    node = {.dtype = node.dtype,
            .shape = node.shape,
            .name = node.name,
            .layers = node.layers,
            .value = substitute(node.value, {{node.accumulator(), total}})};
    return true;
  }

  Graph& graph_;
  Origins& origins_;
  const Band& band_;
  const std::deque<Stage>& stages_;
  int64_t start_ = 0;  ///< the stages' number for the first iteration
  int64_t trips_ = 0;
  Expr iteration_;
  std::unordered_map<Expr, std::vector<int64_t>> values_;  ///< of each symbol, in each iteration
  std::map<std::vector<int64_t>, Expr> symbols_;
  std::map<TensorId, Held> held_;  ///< by the whole tensor
  std::vector<Carried> carried_;
};

}  // namespace

std::vector<TensorId> form_loop(Graph& graph, const Band& band, Origins& origins) {
  return LoopBuilder(graph, band, origins).run();
}

}  // namespace ingot::passes::bands
