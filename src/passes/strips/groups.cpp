// A group grows backwards from its last node. Until it meets a reduction, a new member may narrow the shared
// axes to those at which it is read; from then on they are the reduction's own.
#include "passes/strips/groups.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "ir/polynomial.h"
#include "ir/schedule.h"
#include "passes/analysis.h"

namespace ingot::passes {
namespace {

using namespace ir;

bool reduces_rows(const Node& node) { return node.kind == NodeKind::Compute && node.reduces(); }

class Grouping {
 public:
  Grouping(const Graph& graph, const target::Target& target)
      : graph_(graph),
        schedule_(graph),
        order_(graph.order()),
        most_row_bytes_(target.l2_bytes / 8),
        users_(graph.size()),
        turns_(graph.size()),
        is_free_(graph.size()) {
    for (const TensorId id : graph.results()) users_[id].push_back(-1);
    for (int turn = 0; const TensorId id : order_) {
      turns_[id] = turn++;
      is_free_[id] = works_by_rows(graph[id]);
      for (const TensorId source : graph[id].sources()) users_[source].push_back(id);
    }
  }

  std::vector<RowGroup> run() {
    std::vector<RowGroup> groups;
    for (const TensorId id : std::views::reverse(order_)) {
      // Checks stay as the host program knows them, and so do copies, which may overwrite what a member
      // reads.
      if (!is_free_[id] || graph_[id].dtype == DType::Bool || graph_[id].value.op() == Op::Read) continue;
      RowGroup group = grow(id);
      if (group.size() < 2 || !has_reduction(group)) continue;
      for (const RowMember& member : group) is_free_[member.id] = false;
      std::ranges::reverse(group);
      groups.push_back(std::move(group));
    }
    return groups;
  }

 private:
  /// Whether a few rows of it take no longer than their share. Weights would be fetched again for each strip.
  bool works_by_rows(const Node& node) const {
    if (!node.is_computed() || element_count(node.shape).is(0)) return false;
    if (node.kind == NodeKind::Contract) {
      const auto is_weights = [&](const Expr& read) {
        return graph_[tensor_of(read)].kind == NodeKind::Constant;
      };
      return !node.tile.empty() && node.term.op() == Op::Read &&
             std::ranges::none_of(find_all(Op::Read, {node.weight}), is_weights);
    }
    const Indices axes = node.reduces() ? node.reduction_axes() : node.axes();
    if (!node.tile.empty() || axes.empty()) return false;
    return std::ranges::all_of(
        find_all(Op::Read, {node.reduces() ? node.term : node.value}), [&](const Expr& read) {
          const Expr stride = stride_of(position_of(graph_, read), axes.back()).value_or(-1);
          return stride.is(0) || stride.is(1);
        });
  }

  bool has_reduction(const RowGroup& group) const {
    return std::ranges::any_of(group,
                               [&](const RowMember& member) { return reduces_rows(graph_[member.id]); });
  }

  /// Lanes run along the last axis, unless they run along a reduction.
  size_t sharable_axes(TensorId id) const {
    return graph_[id].shape.size() - (reduces_rows(graph_[id]) ? 0 : 1);
  }

  RowGroup grow(TensorId last) const {
    RowGroup group = {{last, std::vector<size_t>(sharable_axes(last))}};
    std::iota(group[0].shared.begin(), group[0].shared.end(), 0);
    std::erase_if(group[0].shared, [&](size_t axis) { return graph_[last].shape[axis].is(1); });
    std::set<int> candidates;  // by turn, so that users come before what they read
    const auto note_sources = [&](TensorId id) {
      for (const TensorId source : graph_[id].sources()) {
        if (is_free_[source] && schedule_.scope_of(source) == schedule_.scope_of(last))
          candidates.insert(turns_[source]);
      }
    };
    note_sources(last);
    while (!candidates.empty()) {
      const TensorId id = order_[candidates.extract(*candidates.rbegin()).value()];
      if (try_join(group, id)) note_sources(id);
    }
    return group;
  }

  /// The axis of a tensor at which all of the group's Reads of it have shared index number `place`.
  std::optional<size_t> matching_axis(const RowGroup& group, TensorId id, size_t place) const {
    for (size_t axis = 0; axis < sharable_axes(id); ++axis) {
      const auto agrees = [&](const RowMember& member) {
        const Node& reader = graph_[member.id];
        const size_t own = member.shared[place];
        return reader.shape[own] == graph_[id].shape[axis] &&
               std::ranges::all_of(reader.reads(), [&](const Expr& read) {
                 return tensor_of(read) != id || read.arg(axis) == reader.axes()[own];
               });
      };
      if (std::ranges::all_of(group, agrees)) return axis;
    }
    return {};
  }

  bool try_join(RowGroup& group, TensorId id) const {
    const auto is_inside = [&](TensorId user) {
      const auto is_it = [&](const Expr& read) { return tensor_of(read) == id; };
      return std::ranges::count(group, user, &RowMember::id) > 0 &&
             std::ranges::none_of(find_all(Op::Read, {graph_[user].weight}), is_it);  // which is packed
    };
    if (!std::ranges::all_of(users_[id], is_inside)) return false;
    RowGroup grown = group;
    for (RowMember& member : grown) member.shared.clear();
    RowMember added{id, {}};
    for (size_t place = 0; place < group[0].shared.size(); ++place) {
      const std::optional<size_t> axis = matching_axis(group, id, place);
      if (!axis) continue;
      added.shared.push_back(*axis);
      for (size_t i = 0; i < group.size(); ++i) grown[i].shared.push_back(group[i].shared[place]);
    }
    const Shape& shape = graph_[id].shape;
    const auto long_axes = std::ranges::count_if(shape, [](const Expr& extent) { return !extent.is(1); });
    if (has_reduction(group) && added.shared.size() < group[0].shared.size()) return false;
    if (reduces_rows(graph_[id]) && std::ssize(added.shared) < long_axes) return false;
    grown.push_back(std::move(added));
    const auto fits = [&](const RowMember& member) { return row_bytes(graph_, member) <= most_row_bytes_; };
    if (!std::ranges::all_of(grown, fits)) return false;
    group = std::move(grown);
    return true;
  }

  const Graph& graph_;
  Schedule schedule_;
  std::vector<TensorId> order_;
  int64_t most_row_bytes_;
  std::vector<std::vector<TensorId>> users_;
  std::vector<int> turns_;
  std::vector<bool> is_free_;  ///< whether it could join a group, and has not
};

}  // namespace

int64_t row_bytes(const Graph& graph, const RowMember& member) {
  const Node& node = graph[member.id];
  Shape row = node.shape;
  for (const size_t axis : member.shared) row[axis] = 1;
  return element_estimate(row) * (reduces_rows(node) ? element_estimate(node.reduction) : 1) *
         size_of(node.dtype);
}

std::vector<RowGroup> find_row_groups(const Graph& graph, const target::Target& target) {
  return Grouping(graph, target).run();
}

}  // namespace ingot::passes
