// Which region each node runs in, and in what order.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ingot::ir {

/// A node runs in the innermost region that holds all its users, and so not at all in a branch that is not
/// taken. One that is the same in each iteration runs before its Loop, if it would have run anyway.
class Schedule {
 public:
  using Scope = int;
  static constexpr Scope kTop = 0;

  Schedule(const Graph& graph, const std::vector<TensorId>& roots);
  explicit Schedule(const Graph& graph) : Schedule(graph, graph.results()) {}

  /// Sources first, and checks as early as they can be. Next carried values that nothing else uses come last,
  /// and such a next state comes after all that reads the present one.
  const std::vector<TensorId>& nodes_in(Scope scope) const { return scopes_[scope].nodes; }
  Scope scope_of(TensorId node) const { return scope_of_[node]; }
  Scope scope_inside(TensorId control, size_t region) const {
    return first_scope_.at(control) + static_cast<int>(region);
  }

 private:
  struct Details {
    Scope parent = kTop;
    int depth = 0;
    TensorId loop = -1;  ///< whose body it is
    std::vector<TensorId> nodes;
    TensorId outermost = -1;  ///< the If or Loop at the top that it lies in
  };

  void use(TensorId node, Scope scope, bool in_place);
  void use_sources(const Graph& graph, TensorId id);
  void delay_update(const Graph& graph, const StateUpdate& update, const std::vector<TensorId>& order);

  std::vector<Details> scopes_{1};
  std::vector<Scope> scope_of_;
  std::vector<bool> stays_;
  std::vector<int> uses_;
  std::unordered_map<TensorId, Scope> first_scope_;
};

}  // namespace ingot::ir
