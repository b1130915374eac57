#include "passes/patches.h"

#include <algorithm>
#include <array>

#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"

namespace ingot::passes {
namespace {

using namespace ir;

struct DotInstruction {
  DotKind kind;
  std::string_view feature;
  DType widest;  ///< of terms and weights
  int64_t depth;
  int64_t granule;
};

constexpr std::array<DotInstruction, 3> kDotInstructions = {{
    {DotKind::Vmladava, "mve", DType::I8, 16, 1},
    {DotKind::Vmladava, "mve", DType::I16, 8, 1},
    {DotKind::Smlad, "dsp", DType::I16, 4, 4},
}};

int64_t round_up(int64_t value, int64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

/// Rows by channels.
std::pair<int64_t, int64_t> choose_patch_tile(const Node& node, const PatchLayout& layout, int64_t rows,
                                              const target::Target& target) {
  constexpr int64_t kLongestSharedPatch = 1024;
  const bool saves_ram = layout.length > kLongestSharedPatch || target.goal == target::Goal::Ram;
  switch (layout.kind) {
    case DotKind::Vmladava: return {std::min<int64_t>(rows, 2), 4};
    case DotKind::Smlad: return rows < 3 || saves_ram ? std::pair(1, 4) : std::pair(3, 2);
    case DotKind::Scalar: break;
  }
  // Beside the sums, there are two pointers, a count, the weights and a term.
  const int64_t registers = target.scalar_registers - 4;
  const int64_t words = size_of(node.accumulator_type) / 4;
  const int64_t height = std::min<int64_t>(rows, registers > 16 ? 4 : registers > 8 && words == 1 ? 3 : 1);
  const int64_t width = height == 1 ? (registers - 1) / words : registers / (height * words + 1);
  return {height, std::clamp<int64_t>(width, 1, std::min<int64_t>(estimate(node.shape.back()), 4))};
}

bool can_pair(Graph& graph, const Node& node) {
  return node.weight.dtype() == DType::I8 &&
         range_of_constant(graph, tensor_of(materialize(graph, node.weight, node))).min > -128 &&
         largest_sum(graph, node) < 1 << 23;
}

class WeightPacker {
 public:
  WeightPacker(Graph& graph, const Node& node, const PatchLayout& layout)
      : graph_(graph), node_(node), layout_(layout), outputs_(node.axes()) {
    const Indices axes = node.axes();
    const int64_t width = node.tile.back();
    for (const size_t batch : axis_roles(node).value_or(AxisRoles{}).batches)
      outputs_[batch] = add_axis(axes[batch], node.shape[batch]);
    const Expr place = layout.place(node, node.reduction_axes());
    first_channel_ = add_axis(axes.back() / width, ceil_div(node.shape.back(), width)) * width;
    first_term_ = add_axis(place / layout.depth, layout.length / layout.depth) * layout.depth;
    channel_ = axes.back() % width;
    term_ = place % layout.depth;
  }

  Expr by_channels() {
    const Expr channel = add_axis(channel_, node_.tile.back());
    return stored(weight(channel, add_axis(term_, layout_.depth)));
  }

  Expr by_halves(bool paired) {
    const bool unpacks = size_of(node_.term.dtype()) == 1;  // sxtb16 gives terms 0 and 2, and then 1 and 3
    const Expr half = add_axis(unpacks ? term_ % 2 : term_ / 2, 2);
    const auto add_term = [&] {
      const Expr side = add_axis(unpacks ? term_ / 2 : term_ % 2, 2);
      return unpacks ? half + side * 2 : half * 2 + side;
    };
    if (stored_type() == DType::I16) {
      const Expr channel = add_axis(channel_, node_.tile.back());
      return stored(weight(channel, add_term()));
    }
    const Expr even = add_axis(channel_ / 2, node_.tile.back() / 2) * 2;
    const Expr term = add_term();
    if (!paired) return stored(weight(even + add_axis(channel_ % 2, 2), term));
    const Expr both =
        stored(cast(DType::I16, weight(even + 1, term)) * 256 + cast(DType::I16, weight(even, term)));
    return cast(DType::I8, select(equal(channel_ % 2, 0), both, (both + 128) >> 8));
  }

 private:
  DType stored_type() const {
    const DType dtype = node_.weight.dtype();
    return layout_.kind != DotKind::Scalar && dtype != DType::I8 ? DType::I16 : dtype;
  }

  /// An axis of the packed tensor, and the index with which the node reads it.
  Expr add_axis(const Expr& index, const Expr& extent) {
    indices_.push_back(index);
    extents_.push_back(extent);
    return variables_.emplace_back(counter("p" + std::to_string(variables_.size()), extent));
  }

  /// Zero where the patch or the panel is padded.
  Expr weight(const Expr& channel, const Expr& term) const {
    Indices outputs = outputs_;
    outputs.back() = first_channel_ + channel;
    const Expr place = first_term_ + term;
    const auto run = node_.reduction.end() - static_cast<ptrdiff_t>(layout_.run_axes);
    const Shape outer(node_.reduction.begin(), run);
    const Expr runs = element_count(outer);
    Indices steps = unflatten(place / layout_.padded_run, outer);
    for (const Expr& index : unflatten(place % layout_.padded_run, Shape(run, node_.reduction.end())))
      steps.push_back(index);
    const Expr inside = (outputs.back() < node_.shape.back()) & (place / layout_.padded_run < runs) &
                        (place % layout_.padded_run < layout_.run);
    return select(inside, cast(stored_type(), substitute(node_.weight, bind_axes(node_, outputs, steps))), 0);
  }

  Expr stored(const Expr& value) {
    return read(graph_, tensor_of(materialize(graph_, value, variables_, extents_)), indices_);
  }

  Graph& graph_;
  const Node& node_;
  const PatchLayout& layout_;
  Indices outputs_;
  Indices variables_;
  Shape extents_;
  Indices indices_;
  Expr first_channel_;  ///< of the packed tensor's panel
  Expr first_term_;     ///< and step
  Expr channel_;        ///< within those, as the node reads them
  Expr term_;
};

}  // namespace

Expr PatchLayout::place(const Node& node, const Indices& steps) const {
  const auto outer = static_cast<ptrdiff_t>(steps.size() - run_axes);
  const Shape& extents = node.reduction;
  return flatten({steps.begin(), steps.begin() + outer}, {extents.begin(), extents.begin() + outer}) *
             padded_run +
         flatten({steps.begin() + outer, steps.end()}, {extents.begin() + outer, extents.end()});
}

std::optional<PatchLayout> patch_layout(const Node& node, const target::Target& target) {
  const std::optional<std::vector<int64_t>> extents = static_shape(node.reduction);
  if (!target.is_c || !is_integer(node.accumulator_type) || size_of(node.accumulator_type) < 4 || !extents ||
      element_count(node.reduction).is(0) || !node.shape.back().is_const()) {
    return {};
  }
  PatchLayout layout{.term = node.term.dtype(), .run_axes = extents->size() > 2 ? 2U : 1U};
  int64_t granule = 1;
  for (const DotInstruction& dot : kDotInstructions) {
    const auto holds = [&](const Expr& x) { return range_of(dot.widest).contains(range_of(x.dtype())); };
    if (node.accumulator_type != DType::I32 || !target.has(dot.feature) || !holds(node.term) ||
        !holds(node.weight))
      continue;
    layout.kind = dot.kind;
    layout.term = dot.widest;
    layout.depth = dot.depth;
    granule = dot.granule;
    break;
  }
  for (size_t axis = extents->size() - layout.run_axes; axis < extents->size(); ++axis)
    layout.run *= (*extents)[axis];
  layout.padded_run = round_up(layout.run, granule);
  layout.length =
      round_up(estimate(element_count(node.reduction)) / layout.run * layout.padded_run, layout.depth);
  return layout;
}

void pack_for_patches(Graph& graph, Node& node, bool constant_weight, const target::Target& target) {
  const PatchLayout layout = patch_layout(node, target).value_or(PatchLayout{});
  const AxisRoles roles = axis_roles(node).value_or(AxisRoles{});
  const auto [height, width] =
      choose_patch_tile(node, layout, element_count(extents_of(node, roles.rows)).bounds().max, target);
  node.tile.assign(node.shape.size(), 1);
  if (!roles.rows.empty()) node.tile[roles.rows.back()] = std::max<int64_t>(height, 1);
  node.tile.back() = width;

  if (layout.kind == DotKind::Scalar && !constant_weight && node.weight.op() == Op::Read) return;
  WeightPacker packer(graph, node, layout);
  node.weight = layout.kind == DotKind::Smlad ? packer.by_halves(constant_weight && can_pair(graph, node))
                                              : packer.by_channels();
}

}  // namespace ingot::passes
