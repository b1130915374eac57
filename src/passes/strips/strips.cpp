#include "passes/strips/strips.h"

#include <algorithm>
#include <numeric>

#include "ingot/abi.h"
#include "ir/loops.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/strips/groups.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Rows that are whole register tiles of most heights, and enough to be worth fetching a matmul's operand.
constexpr int64_t kMatmulRows = 24;
constexpr int64_t kMostMatmulRows = 64;
/// Rows that are a multiple of this apart would crowd a few sets of the cache.
constexpr int64_t kCrowdingStride = 1024;

Expr round_up(const Expr& x, int64_t multiple) { return ceil_div(x, multiple) * multiple; }

class StripFormer {
 public:
  StripFormer(Graph& graph, RowGroup group, const target::Target& target)
      : graph_(graph), group_(std::move(group)), target_(target), result_(group_.back().id) {}

  Strips run() {
    Node step = outline();
    order_axes();
    choose_rows();
    for (size_t place = 0; place < shared_count(); ++place) strips_.grid.push_back(extent(place));
    if (strips_.grid.empty()) strips_.grid = {1};
    for (const Expr& whole : strips_.grid)
      strips_.start.push_back(new_symbol({0, std::max<int64_t>(whole.bounds().max - 1, 0)}));

    const Expr rest = strips_.grid.back() % strips_.rows;
    strips_.count = rest.is_const() ? Expr(strips_.rows) : new_symbol({1, strips_.rows});
    strips_.stages = cut(strips_.count);
    if (rest.is_const() && !rest.is(0)) strips_.last_stages = cut(rest);
    // Scratch of an open size is planned. There is a place for each strip, but a thread uses only its first.
    if (!strips_.bytes.is_const()) step.scratch_bytes = strips_.bytes * strips_.total();
    graph_[result_] = std::move(step);
    return std::move(strips_);
  }

 private:
  size_t shared_count() const { return group_.back().shared.size(); }
  const Expr& extent(size_t place) const { return graph_[result_].shape[group_.back().shared[place]]; }
  bool is_member(TensorId id) const { return std::ranges::count(group_, id, &RowMember::id) > 0; }

  /// The group as the schedule and the memory planner see it.
  Node outline() {
    const Node& last = graph_[result_];
    Node step{.kind = NodeKind::Kernel,
              .dtype = last.dtype,
              .shape = last.shape,
              .name = last.name,
              .origin = last.origin};
    Function body{"strips", {variable("result", Type::pointer_to(last.dtype))}, {}};
    std::vector<Expr> exprs;
    for (const RowMember& member : group_) {
      const Node& node = graph_[member.id];
      for (const TensorId source : node.sources()) {
        if (is_member(source) || std::ranges::count(step.operands, source) > 0) continue;
        body.parameters.push_back(variable("operand" + std::to_string(step.operands.size()),
                                           Type::pointer_to(graph_[source].dtype)));
        step.operands.push_back(source);
      }
      for (const std::string& layer : node.layers) {
        if (std::ranges::count(step.layers, layer) == 0) step.layers.push_back(layer);
      }
      for (const Shape& some : {node.shape, node.reduction, {node.value, node.term, node.weight}})
        exprs.insert(exprs.end(), some.begin(), some.end());
      add_cost(node);
    }
    std::ranges::copy_if(subexpressions(exprs), std::back_inserter(body.parameters), is_symbol);
    step.body = std::make_shared<const Function>(std::move(body));
    return step;
  }

  void add_cost(const Node& node) {
    const int64_t elements = element_estimate(node.shape);
    const int64_t terms = node.reduces() ? elements * element_estimate(node.reduction) : 0;
    const bool multiplies = node.kind == NodeKind::Contract;
    if (multiplies) strips_.macs += terms;
    const int64_t term_work = multiplies || terms == 0 ? terms / 2 : terms * cost_of(node.term);
    strips_.cycles +=
        static_cast<double>(elements * (cost_of(node.value) + 1) + term_work) / lanes_of(target_, DType::F32);
  }

  Expr new_symbol(Interval bounds) {
    const std::vector<Expr> taken = graph_.input_symbols();
    Expr named = symbol("strip" + std::to_string(symbols_++), bounds);
    return std::ranges::count(taken, named.name(), &Expr::name) == 0 ? named : new_symbol(bounds);
  }

  /// Whether a matmul has other weights for each value of a shared axis, as it has for each head.
  bool is_batch(size_t place) const {
    return std::ranges::any_of(group_, [&](const RowMember& member) {
      const Node& node = graph_[member.id];
      return node.kind == NodeKind::Contract && contains(node.weight, node.axes()[member.shared[place]]);
    });
  }

  /// Batches go outermost, so that neighbouring strips use the same keys and values.
  void order_axes() {
    std::vector<size_t> places(shared_count());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_partition(places, [&](size_t place) { return is_batch(place); });
    for (RowMember& member : group_) {
      const std::vector<size_t> before = member.shared;
      std::ranges::transform(places, member.shared.begin(), [&](size_t place) { return before[place]; });
    }
  }

  /// As many as stay in L1. Short axes at the end stop being shared, so that a strip has them whole.
  void choose_rows() {
    if (shared_count() == 0 || is_batch(shared_count() - 1)) return;
    int64_t bytes = 1;
    for (const RowMember& member : group_) bytes = std::max(bytes, row_bytes(graph_, member));
    const bool multiplies = strips_.macs > 0;
    int64_t rows = multiplies ? std::clamp(target_.l1_bytes / 2 / bytes, kMatmulRows, kMostMatmulRows)
                              : std::max<int64_t>(target_.l1_bytes / 4 / bytes, 1);
    const auto length = [&] { return extent(shared_count() - 1).as_int().value_or(0); };
    while (length() > 0 && length() <= rows && shared_count() > 1 && !is_batch(shared_count() - 2)) {
      rows /= length();
      for (RowMember& member : group_) member.shared.pop_back();
    }
    if (length() > 0 && length() <= rows) {
      strips_.rows = length();
    } else if (multiplies && rows >= kMatmulRows) {
      strips_.rows = rows / kMatmulRows * kMatmulRows;
    } else {
      int64_t divisor = rows;  // with which no strip is shorter, and needs code of its own
      while (length() % divisor != 0) --divisor;
      strips_.rows = 2 * divisor >= rows ? divisor : rows;
    }
  }

  /// Drops the entries of the axes that a strip has only one of, and replaces that of its rows.
  static Shape within_strip(const Shape& whole, const RowMember& member,
                            const std::function<Expr(const Expr&)>& rows) {
    Shape kept;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      if (std::ranges::count(member.shared, axis) == 0) {
        kept.push_back(whole[axis]);
      } else if (axis == member.shared.back()) {
        kept.push_back(rows(whole[axis]));
      }
    }
    return kept;
  }

  Indices whole_indices(const RowMember& member, const Indices& axes) const {
    Indices indices;
    auto next = axes.begin();
    for (size_t axis = 0; axis < graph_[member.id].shape.size(); ++axis) {
      const auto place = static_cast<size_t>(std::ranges::find(member.shared, axis) - member.shared.begin());
      const Expr start = place < shared_count() ? strips_.start[place] : Expr(0);
      indices.push_back(place + 1 < shared_count() ? start : start + *next++);
    }
    return indices;
  }

  /// The same tile, but no higher than it takes to cover the strip evenly.
  static void fit_tile(Node& part, const Node& whole) {
    const std::vector<size_t> before = axis_roles(whole).value_or(AxisRoles{}).rows;
    const std::vector<size_t> after = axis_roles(part).value_or(AxisRoles{}).rows;
    part.tile.assign(part.shape.size(), 1);
    part.tile.back() = whole.tile.back();
    if (before.empty() || after.empty()) return;
    const int64_t rows = element_estimate(extents_of(part, after));
    const int64_t tiles = (rows + whole.tile[before.back()] - 1) / whole.tile[before.back()];
    part.tile[after.back()] = (rows + tiles - 1) / tiles;
  }

  std::vector<Strips::Stage> cut(const Expr& count) {
    std::vector<Strips::Stage> stages;
    Expr used = 0;
    for (const RowMember& member : group_) {
      const Node& whole = graph_[member.id];
      Node part = whole;
      part.shape = within_strip(whole.shape, member, [&](const Expr&) { return count; });
      Strips::Stage stage{.indices = whole_indices(member, part.axes())};
      const auto read_stage = [&](const Expr& expr) {
        if (expr.op() != Op::Read || !is_member(tensor_of(expr))) return expr;
        const auto source = std::ranges::find(group_, tensor_of(expr), &RowMember::id);
        const auto from_start = [&](const Expr& row) { return row - strips_.start.back(); };
        return read(graph_, stages[source - group_.begin()].node,
                    within_strip(expr.args(), *source, from_start));
      };
      part.transform([&](const Expr& expr) {
        return rewrite(substitute(expr, ir::bind(whole.axes(), stage.indices)), read_stage);
      });
      if (part.kind == NodeKind::Contract) fit_tile(part, whole);
      if (member.id != result_) give_place(stage, part, member, stages, used);
      stage.node = graph_.add(std::move(part)).id();
      stages.push_back(std::move(stage));
    }
    strips_.bytes = used;
    return stages;
  }

  /// The earlier member that this one reads last of all, and only where it then writes.
  std::optional<size_t> spent_source(size_t place) const {
    const Node& node = graph_[group_[place].id];
    for (size_t earlier = 0; earlier < place && !node.reduces(); ++earlier) {
      const TensorId id = group_[earlier].id;
      const auto reads_it = [&](const RowMember& member) {
        return std::ranges::count(graph_[member.id].sources(), id) > 0;
      };
      const auto is_in_place = [&](const Expr& read) {
        return tensor_of(read) != id || read.args() == node.axes();
      };
      if (graph_[id].shape == node.shape && graph_[id].dtype == node.dtype && reads_it(group_[place]) &&
          std::ranges::none_of(std::span(group_).subspan(place + 1), reads_it) &&
          std::ranges::all_of(node.reads(), is_in_place)) {
        return earlier;
      }
    }
    return {};
  }

  void give_place(Strips::Stage& stage, const Node& part, const RowMember& member,
                  const std::vector<Strips::Stage>& earlier, Expr& used) const {
    const int64_t line = INGOT_ALIGNMENT / size_of(part.dtype);
    Shape room =
        within_strip(graph_[member.id].shape, member, [&](const Expr&) { return Expr(strips_.rows); });
    if (room.size() >= 2 && estimate(room.back()) >= line) {
      room.back() = round_up(room.back(), line);
      if ((room.back() * size_of(part.dtype) % kCrowdingStride).is(0)) room.back() = room.back() + line;
    }
    stage.position = flatten(part.axes(), room);
    const std::optional<size_t> spent = spent_source(earlier.size());
    stage.offset = spent ? earlier[*spent].offset : used;
    if (!spent) used = used + round_up(element_count(room), line) * size_of(part.dtype);
  }

  Graph& graph_;
  RowGroup group_;
  const target::Target& target_;
  TensorId result_;
  Strips strips_;
  int symbols_ = 0;
};

}  // namespace

StripsByStep form_strips(Graph& graph, const target::Target& target) {
  StripsByStep steps;
  for (const RowGroup& group : find_row_groups(graph, target))
    steps[group.back().id] = StripFormer(graph, group, target).run();
  return steps;
}

}  // namespace ingot::passes
