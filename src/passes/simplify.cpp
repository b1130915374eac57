#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/evaluate.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

bool is_empty(const Node& node) { return element_count(node.shape).is(0); }

Expr simplify_read(Graph& graph, const Expr& read, TensorId source) {
  const Node& node = graph[source];
  if (is_empty(node)) return int_const(node.dtype, 0);
  if (node.kind == NodeKind::Constant && element_count(node.shape).is(1)) return constant_element(node, 0);
  if (node.is_computed() && node.value.is_const()) return node.value;
  return ir::read(graph, source, read.args());
}

void drop_trivial_reduction(Node& node) {
  const Expr terms = element_count(node.reduction);
  const bool needed = contains(node.value, node.accumulator());
  // A Contract of one term, such as a 1 x 1 convolution of one channel, is an outer product and stays one.
  if (needed && !terms.is(0) && (!terms.is(1) || node.kind == NodeKind::Contract)) return;
  const Expr total = terms.is(1) ? node.summand() : identity_of(node.reducer, node.accumulator_type);
  node.value = substitute(node.value, {{node.accumulator(), total}});
  node.kind = NodeKind::Compute;
  node.term = node.weight = {};
  node.reduction.clear();
}

bool same_definition(const Node& a, const Node& b) {
  return a.kind == b.kind && a.dtype == b.dtype && a.shape == b.shape && a.operands == b.operands &&
         a.axis == b.axis && a.value == b.value && a.term == b.term && a.weight == b.weight &&
         a.reduction == b.reduction && a.reducer == b.reducer && a.body == b.body && a.origin == b.origin;
}

size_t hash_of(const Node& node) {
  const size_t seed = std::accumulate(node.operands.begin(), node.operands.end(), size_t{0});
  return seed + (node.value.defined() ? node.value.hash() : 0) + (node.reduces() ? node.term.hash() : 0);
}

/// Densely connected networks join a, b, then a, b, c, and so on. As a nest of Concats, they need no copies.
class ConcatPrefixes {
 public:
  void reuse(TensorId id, Node& concat) {
    const std::vector<TensorId> parts = concat.operands;
    for (auto end = parts.end() - 1; end - parts.begin() > 1; --end) {
      const auto found = known_.find({concat.origin, concat.axis, {parts.begin(), end}});
      if (found == known_.end()) continue;
      concat.operands = {found->second};
      concat.operands.insert(concat.operands.end(), end, parts.end());
      break;
    }
    known_.emplace(std::tuple(concat.origin, concat.axis, parts), id);
  }

 private:
  std::map<std::tuple<int, int, std::vector<TensorId>>, TensorId> known_;
};

/// Keeps what a Loop carries, and of all other results of regions, those that are used.
void drop_unused_results(Graph& graph) {
  std::vector<bool> live(graph.size());
  for (const TensorId id : graph.results()) live[id] = true;
  std::unordered_map<TensorId, std::vector<Node*>> readers;
  const std::vector<TensorId> order = graph.order();
  for (const TensorId id : std::views::reverse(order)) {
    Node& node = graph[id];
    if (!live[id]) continue;
    if (node.kind == NodeKind::Result) readers[node.operands.front()].push_back(&node);
    std::vector<int> kept(node.kind == NodeKind::Loop ? node.operands.size() : 0);
    std::iota(kept.begin(), kept.end(), 0);
    for (Node* reader : readers[id]) {
      if (std::ranges::count(kept, reader->axis) == 0) kept.push_back(reader->axis);
      reader->axis = static_cast<int>(std::ranges::find(kept, reader->axis) - kept.begin());
    }
    for (Region& region : node.regions) {
      if (region.results.empty()) continue;
      const std::vector<TensorId> all = std::exchange(region.results, {});
      for (const int position : kept) region.results.push_back(all[position]);
    }
    for (const TensorId source : graph.dependencies(id)) live[source] = true;
  }
}

/// Keeps the updates of those states that outputs or checks depend on, in this run or a later one.
void drop_unused_updates(Graph& graph) {
  const std::vector<StateUpdate> all = std::exchange(graph.updates, {});
  for (size_t kept = all.size(); kept != graph.updates.size();) {
    const std::vector<TensorId> live = graph.order();
    kept = std::exchange(graph.updates, {}).size();
    std::ranges::copy_if(all, std::back_inserter(graph.updates), [&](const StateUpdate& update) {
      return std::ranges::count(live, update.state) > 0;
    });
  }
}

}  // namespace

void simplify(Graph& graph) {
  drop_unused_updates(graph);
  drop_unused_results(graph);
  std::vector<TensorId> replacement(graph.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  std::unordered_multimap<size_t, TensorId> seen;
  ConcatPrefixes prefixes;

  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    for (TensorId* reference : node.references()) *reference = replacement[*reference];
    if (node.kind == NodeKind::Input || node.kind == NodeKind::Constant || node.kind == NodeKind::State ||
        node.is_control())
      continue;
    if (is_empty(node)) {
      node = graph.compute(node.shape, [&](const Indices&) { return int_const(node.dtype, 0); }).node();
      continue;
    }
    if (node.kind == NodeKind::Concat)
      std::erase_if(node.operands, [&](TensorId operand) { return is_empty(graph[operand]); });
    node.transform([&](const Expr& expr) {
      return rewrite(expr, [&](const Expr& part) {
        return part.op() == Op::Read ? simplify_read(graph, part, replacement[tensor_of(part)]) : part;
      });
    });
    if (node.reduces()) drop_trivial_reduction(node);
    if (node.kind == NodeKind::Concat && node.operands.size() == 1) node.kind = NodeKind::Reshape;
    if (node.kind == NodeKind::Concat) prefixes.reuse(id, node);

    const auto [begin, end] = seen.equal_range(hash_of(node));
    const auto twin = std::find_if(
        begin, end, [&](const auto& entry) { return same_definition(graph[entry.second], node); });
    if (twin == end) {
      seen.emplace(hash_of(node), id);
    } else {
      replacement[id] = twin->second;
    }
  }
  for (Port& output : graph.outputs) output.tensor = replacement[output.tensor];
  for (StateUpdate& update : graph.updates) update.next = replacement[update.next];
  for (Check& check : graph.checks) check.condition = replacement[check.condition];
}

}  // namespace ingot::passes
