#include "ir/schedule.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace ingot::ir {
namespace {

constexpr Schedule::Scope kUnused = -1;

/// For each node, the Loops that it cannot leave: those in whose iterations it changes, and those that it was
/// built in and that may not run at all.
std::vector<std::set<TensorId>> find_variance(const Graph& graph, const std::vector<TensorId>& order) {
  std::vector<std::set<TensorId>> loops(graph.size());
  for (const TensorId id : order) {
    for (const TensorId parameter : graph[id].parameters) loops[parameter].insert(id);
    const Node& loop = graph[id];
    if (loop.kind != NodeKind::Loop || (!loop.stops_early && loop.trips.bounds().min > 0)) continue;
    for (const TensorId inner : order) {
      const int origin = graph[inner].origin;
      if (graph[inner].is_step() && loop.regions.front().origins.contains({origin, origin}))
        loops[inner].insert(id);
    }
  }
  for (const TensorId id : order) {
    for (const TensorId source : graph.dependencies(id))
      loops[id].insert(loops[source].begin(), loops[source].end());
    loops[id].erase(id);
  }
  return loops;
}

/// The nodes that have a turn, in turn, each after what it needs; then the rest.
std::vector<TensorId> order_by_turns(const Graph& graph, const std::vector<TensorId>& roots) {
  std::vector<TensorId> wanted = graph.order(roots);
  if (std::ranges::all_of(wanted, [&](TensorId id) { return graph[id].turn == 0; })) return wanted;
  std::erase_if(wanted, [&](TensorId id) { return graph[id].turn == 0; });
  std::ranges::sort(wanted, {}, [&](TensorId id) { return graph[id].turn; });
  wanted.insert(wanted.end(), roots.begin(), roots.end());
  return graph.order(wanted);
}

}  // namespace

Schedule::Schedule(const Graph& graph, const std::vector<TensorId>& roots)
    : scope_of_(graph.size(), kUnused), stays_(graph.size()), uses_(graph.size()) {
  const std::vector<TensorId> order = order_by_turns(graph, roots);
  const std::vector<std::set<TensorId>> variance = find_variance(graph, order);
  for (const TensorId root : roots) use(root, kTop, false);
  for (const TensorId id : std::views::reverse(order)) {
    Scope& scope = scope_of_[id];
    while (!stays_[id] && scopes_[scope].loop >= 0 && !variance[id].contains(scopes_[scope].loop)) {
      scope = scopes_[scope].parent;
    }
    use_sources(graph, id);
  }
  for (const TensorId id : order) scopes_[scope_of_[id]].nodes.push_back(id);
  for (Details& scope : scopes_) {
    if (scope.loop < 0 || graph[scope.loop].is_band) continue;
    const Node& loop = graph[scope.loop];
    const auto carried = std::span(loop.regions.front().results).first(loop.operands.size());
    std::ranges::stable_partition(
        scope.nodes, [&](TensorId id) { return uses_[id] > 1 || std::ranges::count(carried, id) == 0; });
  }
  for (const StateUpdate& update : graph.updates) {
    if (uses_[update.next] == 1 && std::ranges::count(roots, update.next) == 1)
      delay_update(graph, update, order);
  }
}

void Schedule::delay_update(const Graph& graph, const StateUpdate& update,
                            const std::vector<TensorId>& order) {
  std::set<TensorId> views = {update.state};
  std::set<TensorId> readers;
  for (const TensorId id : order) {
    if (std::ranges::none_of(graph[id].sources(), [&](TensorId source) { return views.contains(source); }))
      continue;
    if (graph[id].kind == NodeKind::Reshape) views.insert(id);
    readers.insert(scope_of_[id] == kTop ? id : scopes_[scope_of_[id]].outermost);
  }
  std::vector<TensorId>& top = scopes_[kTop].nodes;
  const auto next = std::ranges::find(top, update.next);
  const auto end =
      std::find_if(top.rbegin(), top.rend(), [&](TensorId id) { return readers.contains(id); }).base();
  if (next < end) std::rotate(next, next + 1, end);
}

/// `in_place`: the user takes the tensor where it lies, so it has to be written again each time.
void Schedule::use(TensorId node, Scope scope, bool in_place) {
  Scope& common = scope_of_[node];
  ++uses_[node];
  stays_[node] = stays_[node] || in_place;
  if (common == kUnused) common = scope;
  while (common != scope) {
    Scope& deeper = scopes_[common].depth > scopes_[scope].depth ? common : scope;
    deeper = scopes_[deeper].parent;
  }
}

void Schedule::use_sources(const Graph& graph, TensorId id) {
  const Node& node = graph[id];
  const Scope scope = scope_of_[id];
  std::vector<TensorId> inner = node.parameters;
  if (!node.regions.empty()) first_scope_[id] = static_cast<Scope>(scopes_.size());
  for (const Region& region : node.regions) {
    const auto inside = static_cast<Scope>(scopes_.size());
    scopes_.push_back({scope,
                       scopes_[scope].depth + 1,
                       node.kind == NodeKind::Loop ? id : -1,
                       {},
                       scope == kTop ? id : scopes_[scope].outermost});
    for (const TensorId parameter : node.parameters) use(parameter, inside, true);
    for (const TensorId result : region.results) use(inner.emplace_back(result), inside, true);
    for (const Check& check : region.checks) use(inner.emplace_back(check.condition), inside, false);
  }
  const bool holds_operands =
      node.kind == NodeKind::Reshape || node.kind == NodeKind::Concat || node.kind == NodeKind::Loop;
  for (const TensorId source : graph.dependencies(id)) {
    const bool is_operand = std::ranges::count(node.operands, source) > 0;
    if (is_operand || std::ranges::count(inner, source) == 0)
      use(source, scope, is_operand && holds_operands);
  }
}

}  // namespace ingot::ir
