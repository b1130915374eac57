// Building branches and loops. A dimension that only the run decides travels as one more scalar result.
#include <algorithm>
#include <utility>

#include "ir/graph.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

void require_alike(const Tensor& a, const Tensor& b, std::string_view what) {
  if (a.dtype() == b.dtype() && a.rank() == b.rank()) return;
  refuse("{} is {}{} and also {}{}; its type and rank must not change", what, name_of(a.dtype()),
         to_string(a.shape()), name_of(b.dtype()), to_string(b.shape()));
}

Tensor scalar_of(Graph& graph, const Expr& dimension) {
  return graph.from_elements(DType::I64, {}, {dimension});
}

Tensor flag_of(const Tensor& condition) {
  if (condition.dtype() != DType::Bool || !element_count(condition.shape()).is(1)) {
    refuse("a condition must be one bool, not {}{}", name_of(condition.dtype()),
           to_string(condition.shape()));
  }
  return condition.graph().reshape(condition, {});
}

constexpr Interval kAnyDimension = {0, std::numeric_limits<int32_t>::max()};

}  // namespace

Tensor Graph::add_size(std::vector<TensorId> operands, Interval bounds) {
  std::string name = "size" + std::to_string(size());
  const auto is_taken = [&](const Port& input) {
    return std::ranges::any_of(find_all(Op::Var, nodes_[input.tensor].shape),
                               [&](const Expr& x) { return x.name() == "$" + name; });
  };
  while (std::ranges::any_of(inputs, is_taken)) name += '_';
  const Expr named = symbol(name, bounds);
  if (!named.is_const()) sizes_[named] = size();
  return add({.kind = NodeKind::Size,
              .dtype = DType::Bool,
              .shape = {0},
              .operands = std::move(operands),
              .symbol = named});
}

Expr Graph::size_from(const Tensor& scalar, Interval bounds) {
  INGOT_CHECK(is_integer(scalar.dtype()) && element_count(scalar.shape()).is(1));
  return add_size({scalar.id()}, bounds).node().symbol;
}

Region Graph::build_region(const BranchBody& body) {
  Region region;
  const int outer = std::exchange(origin_, origin_count_++);
  region.origins.min = origin_;
  const auto swap_checks = [&] { std::swap(checks, region.checks); };
  const size_t outer_facts = facts.size();
  const auto leave = [&] {
    facts.resize(outer_facts);
    swap_checks();
    origin_ = outer;
  };
  swap_checks();
  try {
    for (const Tensor& result : body()) region.results.push_back(result.id());
  } catch (...) {  // an importer may try a region, and go on without it
    leave();
    throw;
  }
  leave();
  region.origins.max = origin_count_ - 1;
  return region;
}

Tensor Graph::result_of(const Tensor& control, size_t position, DType dtype, Shape shape) {
  return add({.kind = NodeKind::Result,
              .dtype = dtype,
              .shape = std::move(shape),
              .operands = {control.id()},
              .axis = static_cast<int>(position)});
}

std::vector<Tensor> Graph::branch(const Tensor& condition, const BranchBody& then,
                                  const BranchBody& otherwise) {
  const std::vector<std::string> layers = current_layers;
  const TensorId first_inside = size();
  const Tensor control =
      add({.kind = NodeKind::If, .dtype = DType::Bool, .shape = {0}, .operands = {flag_of(condition).id()}});
  std::vector<Region>& regions = control.node().regions;
  for (const BranchBody* body : {&then, &otherwise}) regions.push_back(build_region(*body));
  current_layers = layers;

  const std::vector<TensorId> first = regions[regions[0].results.empty() ? 1 : 0].results;
  const std::vector<TensorId> second = regions[regions[1].results.empty() ? 0 : 1].results;
  if (first.size() != second.size())
    refuse("one branch has {} results, and the other {}", first.size(), second.size());
  const auto is_inner = [&](const Expr& used) {
    return sizes_.contains(used) && sizes_.at(used) >= first_inside;
  };
  std::vector<Tensor> results;
  for (size_t position = 0; position < first.size(); ++position) {
    const std::array options = {tensor(first[position]), tensor(second[position])};
    require_alike(options[0], options[1], fmt::format("result {}", position));
    Shape shape = options[0].shape();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == options[1].dim(axis) &&
          std::ranges::none_of(find_all(Op::Var, {shape[axis]}), is_inner))
        continue;
      size_t extra = 0;
      for (size_t side = 0; side < 2; ++side) {
        if (regions[side].results.empty()) continue;
        extra = regions[side].results.size();
        regions[side].results.push_back(scalar_of(*this, options[side].dim(axis)).id());
      }
      const int64_t most = std::max(options[0].dim(axis).bounds().max, options[1].dim(axis).bounds().max);
      shape[axis] =
          size_from(result_of(control, extra, DType::I64, {}), {0, std::min(most, kAnyDimension.max)});
    }
    results.push_back(result_of(control, position, options[0].dtype(), std::move(shape)));
  }
  return results;
}

namespace {

/// A dimension of a carried value that changes between iterations.
struct Changing {
  size_t value;
  int axis;
  bool operator==(const Changing&) const = default;
};

/// What a Loop carries: whether to go on and the count of iterations if it may stop early, then the changing
/// dimensions, then the user's values.
std::vector<Tensor> carried_state(Graph& graph, const Tensor& go, const Expr& count,
                                  const std::vector<Changing>& changing, const std::vector<Tensor>& values) {
  std::vector<Tensor> state;
  if (go.defined()) state = {flag_of(go), scalar_of(graph, count)};
  for (const auto& [value, axis] : changing) state.push_back(scalar_of(graph, values[value].dim(axis)));
  state.insert(state.end(), values.begin(), values.end());
  return state;
}

/// Makes each part of the state with `make`, giving the user's values symbols for their changing dimensions.
std::vector<Tensor> remake_state(Graph& graph, const std::vector<Tensor>& state, size_t value_count,
                                 const std::vector<Changing>& changing,
                                 const std::function<Tensor(size_t, DType, Shape)>& make) {
  const size_t first_value = state.size() - value_count;
  std::vector<Tensor> made;
  for (size_t position = 0; position < state.size(); ++position) {
    Shape shape = state[position].shape();
    for (size_t i = 0; i < changing.size(); ++i) {
      if (first_value + changing[i].value != position) continue;
      shape[changing[i].axis] = graph.size_from(made[first_value - changing.size() + i], kAnyDimension);
    }
    made.push_back(make(position, state[position].dtype(), std::move(shape)));
  }
  return made;
}

/// Adds the dimensions in which an iteration's result differs from what it was given.
void note_changes(const std::vector<Tensor>& before, const std::vector<Tensor>& after,
                  std::vector<Changing>& changing) {
  if (before.size() != after.size())
    refuse("the loop carries {} values, but gives back {}", before.size(), after.size());
  for (size_t value = 0; value < before.size(); ++value) {
    require_alike(before[value], after[value], fmt::format("carried value {}", value));
    for (int axis = 0; axis < before[value].rank(); ++axis) {
      const Changing dimension{value, axis};
      if (before[value].dim(axis) != after[value].dim(axis) && std::ranges::count(changing, dimension) == 0) {
        changing.push_back(dimension);
      }
    }
  }
}

}  // namespace

std::vector<Tensor> Graph::loop(const Expr& trips, const Tensor& go, const std::vector<Tensor>& initial,
                                const LoopBody& body) {
  const std::vector<std::string> layers = current_layers;
  const TensorId first_inside = size();
  const auto last_values = [&](const std::vector<Tensor>& state) {
    return std::vector<Tensor>(state.end() - std::ssize(initial), state.end());
  };
  Node node;
  std::vector<Changing> changing;
  std::vector<Tensor> state;
  Iteration next;
  for (size_t assumed = 1; assumed != changing.size();) {
    assumed = changing.size();
    state = carried_state(*this, go, 0, changing, initial);
    node = {.kind = NodeKind::Loop,
            .dtype = DType::Bool,
            .shape = {0},
            .layers = layers,
            .trips = trips,
            .stops_early = go.defined()};
    node.regions.push_back(build_region([&] {
      const std::vector<Tensor> parameters =
          remake_state(*this, state, initial.size(), changing, [&](size_t, DType dtype, Shape shape) {
            return add({.kind = NodeKind::Parameter, .dtype = dtype, .shape = std::move(shape)});
          });
      const Tensor counter = add_size({}, {0, std::max<int64_t>(trips.bounds().max, 1) - 1});
      for (const Tensor& parameter : parameters) node.parameters.push_back(parameter.id());
      node.parameters.push_back(counter.id());
      next = body(counter.node().symbol, last_values(parameters));
      INGOT_CHECK(next.go_on.defined() == go.defined());
      current_layers = layers;
      note_changes(last_values(parameters), next.carried, changing);
      std::vector<Tensor> results =
          carried_state(*this, next.go_on, counter.node().symbol + 1, changing, next.carried);
      results.insert(results.end(), next.stacked.begin(), next.stacked.end());
      return results;
    }));
  }
  for (const Tensor& start : state) node.operands.push_back(start.id());

  const Tensor control = add(std::move(node));
  const std::vector<Tensor> final_state =
      remake_state(*this, state, initial.size(), changing, [&](size_t position, DType dtype, Shape shape) {
        return result_of(control, position, dtype, std::move(shape));
      });
  std::vector<Tensor> results = last_values(final_state);
  const Expr count = go.defined()
                         ? size_from(final_state[1], {0, std::min(trips.bounds().max, kAnyDimension.max)})
                         : max(trips, 0);
  for (size_t position = state.size(); const Tensor& slice : next.stacked) {
    for (const Expr& used : find_all(Op::Var, slice.shape())) {
      if (sizes_.contains(used) && sizes_.at(used) >= first_inside) {
        refuse("a value of shape {} cannot be stacked, as its shape is decided inside the loop",
               to_string(slice.shape()));
      }
    }
    Shape shape = slice.shape();
    shape.insert(shape.begin(), count);
    results.push_back(result_of(control, position++, slice.dtype(), std::move(shape)));
  }
  return results;
}

}  // namespace ingot::ir
