#include "passes/prune/groups.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

#include "ir/evaluate.h"
#include "passes/analysis.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Whether the Read takes each channel of its tensor in turn as `axis` counts.
bool reads_channels(const Graph& graph, const Expr& read, const Expr& axis) {
  const auto uses_axis = [&](const Expr& index) { return contains(index, axis); };
  return !read.args().empty() && read.args().back() == axis &&
         graph[tensor_of(read)].shape.back() == Expr(axis.bounds().max + 1) &&
         std::ranges::count_if(read.args(), uses_axis) == 1;
}

/// Whether the axis does nothing but pick channels and elements of constants, so that it can skip some.
bool only_picks(const Graph& graph, const std::vector<bool>& constant, const Node& node, const Expr& axis) {
  if (axis.is_const() || !has_static_variables(axis)) return false;
  std::unordered_set<Expr> derived = {axis};
  const auto is_derived = [&](const Expr& part) { return part.defined() && derived.contains(part); };
  const auto is_awkward = [&](const Expr& index) {
    return is_derived(index) && (index.reads_memory() || !has_static_variables(index));
  };
  for (const Expr& part : subexpressions({node.value, node.term, node.weight})) {
    if (std::ranges::none_of(part.args(), is_derived)) continue;
    if (part.op() != Op::Read) {
      derived.insert(part);
    } else if (constant[tensor_of(part)] ? std::ranges::any_of(part.args(), is_awkward)
                                         : !reads_channels(graph, part, axis)) {
      return false;
    }
  }
  return !is_derived(node.value) && !is_derived(node.term) && !is_derived(node.weight);
}

class GroupFinder {
 public:
  GroupFinder(const Graph& graph, const std::vector<bool>& constant)
      : graph_(graph), constant_(constant), leaders_(graph.size()), must_stay_(graph.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  std::vector<ChannelGroup> find() {
    std::vector<TensorId> order = graph_.order();
    std::erase_if(order, [&](TensorId id) { return constant_[id]; });
    for (const TensorId id : graph_.results()) must_stay_[id] = true;
    for (const TensorId id : order) link(id);
    for (const TensorId id : order) {
      if (must_stay_[id]) must_stay_[leader(id)] = true;
    }
    std::vector<ChannelGroup> groups;
    std::map<TensorId, size_t> positions;
    for (const TensorId id : order) {
      if (must_stay_[leader(id)]) continue;
      const auto [entry, is_new] = positions.try_emplace(leader(id), groups.size());
      if (is_new) groups.push_back({.channels = graph_[id].shape.back().attribute()});
      groups[entry->second].members.push_back(id);
      std::ranges::copy(readers_[id], std::back_inserter(groups[entry->second].readers));
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  TensorId leader(TensorId id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  void link(TensorId id) {
    const Node& node = graph_[id];
    const Expr channel = node.is_computed() && !node.shape.empty() ? node.axes().back() : Expr(0);
    const bool can_narrow = only_picks(graph_, constant_, node, channel);
    if (!can_narrow) must_stay_[id] = true;
    if (!node.is_computed()) {
      for (const TensorId source : node.sources()) must_stay_[source] = true;
    }
    for (const Expr& read : node.reads()) {
      const TensorId source = tensor_of(read);
      if (constant_[source]) continue;
      if (can_narrow && reads_channels(graph_, read, channel)) {
        leaders_[leader(id)] = leader(source);
      } else if (const std::optional<size_t> axis = summed_axis(node, read)) {
        readers_[source].push_back({id, *axis, source});
      } else {
        must_stay_[source] = true;
      }
    }
  }

  std::optional<size_t> summed_axis(const Node& node, const Expr& read) const {
    if (node.kind != NodeKind::Contract || !is_static_constant(node.weight, constant_)) return {};
    const std::optional<PaddedRead> term = as_padded_read(node.term);
    if (!term || term->read != read || read.args().empty()) return {};
    const Indices axes = node.reduction_axes();
    const auto axis = std::ranges::find(axes, read.args().back());
    if (axis == axes.end() || !only_picks(graph_, constant_, node, *axis)) return {};
    return axis - axes.begin();
  }

  const Graph& graph_;
  const std::vector<bool>& constant_;
  std::vector<TensorId> leaders_;
  std::vector<bool> must_stay_;
  std::map<TensorId, std::vector<ChannelReader>> readers_;
};

/// A Read, by `narrow`, of a new constant that has just the elements which the kept values of `axis` reach.
Expr gather(Graph& graph, const Expr& read, const Expr& axis, const Expr& narrow, const Tensor& kept) {
  Indices source = read.args();
  Indices variables;
  Indices indices;
  for (size_t position = 0; position < source.size(); ++position) {
    Expr& index = source[position];
    if (index.reads_memory() || !contains(index, axis)) {
      indices.push_back(index);
      index = counter("g" + std::to_string(position), graph[tensor_of(read)].shape[position]);
      variables.push_back(index);
      continue;
    }
    for (const Expr& used : find_all(Op::Var, {index})) {
      const Expr& own = used == axis ? narrow : used;
      if (std::ranges::count(variables, own) > 0) continue;
      variables.push_back(own);
      indices.push_back(own);
    }
  }
  Shape extents;
  for (const Expr& variable : variables) extents.emplace_back(variable.bounds().max + 1);
  const Expr element = substitute(with_args(read, source), {{axis, cast(DType::Index, kept({narrow}))}});
  return evaluated(graph.tensor(tensor_of(materialize(graph, element, variables, extents))))(indices);
}

/// `axis` is one of the node's, and `extent` is its entry in the shape or the reduction.
void narrow_axis(Graph& graph, const std::vector<bool>& constant, Node& node, const Expr& axis, Expr& extent,
                 const Tensor& kept) {
  graph.work_for(node);
  extent = kept.dim(0);
  const Expr narrow = counter(axis.name(), extent);
  const auto is_picked = [&](const Expr& index) { return !index.reads_memory() && contains(index, axis); };
  const auto change = [&](const Expr& part) {
    if (part.op() != Op::Read || std::ranges::none_of(part.args(), is_picked)) return part;
    const TensorId source = tensor_of(part);
    const bool is_table = graph[source].kind == NodeKind::Constant || constant[source];
    return is_table ? gather(graph, part, axis, narrow, kept) : substitute(part, {{axis, narrow}});
  };
  node.transform([&](const Expr& expr) { return rewrite(expr, change); });
}

}  // namespace

std::vector<ChannelGroup> find_channel_groups(const Graph& graph, const std::vector<bool>& constant) {
  return GroupFinder(graph, constant).find();
}

void keep_channels(Graph& graph, const std::vector<bool>& constant, const ChannelGroup& group,
                   const std::vector<int32_t>& kept) {
  const Tensor list = graph.constant(DType::I32, {kept.size()}, Bytes::own(kept));
  for (const TensorId id : group.members) {
    Node& node = graph[id];
    narrow_axis(graph, constant, node, node.axes().back(), node.shape.back(), list);
  }
  for (const auto& [id, axis, member] : group.readers) {
    Node& node = graph[id];
    narrow_axis(graph, constant, node, node.reduction_axes()[axis], node.reduction[axis], list);
  }
}

bool has_static_variables(const Expr& expr) {
  return std::ranges::none_of(find_all(Op::Var, {expr}),
                              [](const Expr& used) { return is_symbol(used) || used.extent().defined(); });
}

bool is_static_constant(const Expr& expr, const std::vector<bool>& constant) {
  return has_static_variables(expr) && std::ranges::all_of(find_all(Op::Read, {expr}), [&](const Expr& read) {
           return constant[tensor_of(read)];
         });
}

Tensor evaluated(const Tensor& tensor) {
  Graph& graph = tensor.graph();
  return graph.constant(tensor.dtype(), tensor.shape(), evaluate(graph, {tensor.id()}).front());
}

}  // namespace ingot::passes
