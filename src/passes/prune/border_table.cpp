#include "passes/prune/border_table.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "passes/prune/groups.h"

namespace ingot::passes {

using namespace ir;

// The interior is the widest range within whose bounds the simplifier makes the axis vanish.
BorderTable::Axis BorderTable::find_interior(const Node& node, size_t axis) {
  constexpr int64_t kWidestMargin = 16;
  const Expr position = node.axes()[axis];
  const Expr& extent = node.shape[axis];
  const auto vanishes = [&](const Expr& stand_in) {
    return std::ranges::none_of(std::array{node.value, node.term, node.weight}, [&](const Expr& expr) {
      return expr.defined() && contains(substitute(expr, {{position, stand_in}}), stand_in);
    });
  };
  if (position.is_const() || vanishes(position)) return {0, extent - 1};
  const int64_t last = extent.as_int().value_or(0) - 1;
  for (int64_t margin = 1; margin <= kWidestMargin && 2 * margin < last; ++margin) {
    if (vanishes(variable("interior", DType::Index, {margin, last - margin})))
      return {margin, last - 2 * margin};
  }
  return {};
}

std::optional<BorderTable> BorderTable::of(Graph& graph, Node node) {
  BorderTable result;
  const Indices axes = node.axes();
  for (size_t axis = 0; axis < axes.size(); ++axis) result.axes_.push_back(find_interior(node, axis));
  for (size_t axis = 0; axis < axes.size(); ++axis)
    node.shape[axis] = node.shape[axis] - result.axes_[axis].skipped;
  Indices positions = node.axes();
  for (size_t axis = 0; const auto& [margin, skipped] : result.axes_) {
    positions[axis] = positions[axis] + skipped * clamp(positions[axis] - margin, 0, 1);
    ++axis;
  }
  bool is_static = static_shape(node.shape) && static_shape(node.reduction);
  node.transform([&](const Expr& expr) {
    Expr moved = substitute(expr, ir::bind(axes, positions));
    is_static &= has_static_variables(moved);
    return moved;
  });
  if (!is_static) return {};
  result.table = graph.add(std::move(node));
  return result;
}

Expr BorderTable::operator()(Indices indices) const {
  for (size_t axis = 0; const auto& [margin, skipped] : axes_) {
    Expr& index = indices[axis++];
    if (!skipped.is(0)) index = index - clamp(index - margin, 0, skipped);
  }
  return table(indices);
}

}  // namespace ingot::passes
