// Layout is decided in one walk from the inputs. Each node is redefined as a view of a new node whose axes
// follow the memory order of its main source, and views are inlined into whatever reads them. A matrix-like
// Contract alone insists on an order, its weight's own axis last, and so channels-last spreads from
// convolutions to all that follows them. A view is computed only where it is an output or part of a Concat.
#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/axis_order.h"
#include "passes/passes.h"
#include "passes/patches.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// With fewer consecutive channels than this, choosing between a pixel and padding outweighs the arithmetic.
constexpr int64_t kShortestPaddedRun = 8;

/// The last output axis that `user` has and `other` has not.
std::optional<size_t> own_axis(const Node& node, const Expr& user, const Expr& other) {
  const Indices axes = node.axes();
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (!axes[axis].is_const() && contains(user, axes[axis]) && !contains(other, axes[axis])) return axis;
  }
  return {};
}

class Layouts {
 public:
  Layouts(Graph& graph, const target::Target& target)
      : graph_(graph), target_(target), constant_(find_constants(graph)), first_new_(graph.size()) {}

  void run() {
    for (const TensorId id : graph_.order()) {
      graph_.work_for(graph_[id]);
      lay_out(id);
    }
    for (const TensorId id : graph_.order()) {
      Node& node = graph_[id];
      if (node.is_computed() && node.value.op() == Op::Read && reads_in_order(graph_, node, node.value)) {
        node.kind = NodeKind::Reshape;
        node.operands = {tensor_of(std::exchange(node.value, {}))};
      }
    }
  }

 private:
  bool is_constant(TensorId id) const { return id < first_new_ && constant_[id]; }
  bool is_constant(const Expr& expr) const {
    return std::ranges::all_of(find_all(Op::Read, {expr}),
                               [&](const Expr& x) { return is_constant(tensor_of(x)); });
  }

  /// Views are inlined as they are met, so one step reaches their source. New nodes are meant to be stored.
  Expr inline_views(const Expr& expr) const {
    return inline_reads(graph_, expr, [&](TensorId id) { return id < first_new_ && is_view(graph_[id]); });
  }

  void define_as_view(TensorId id, const Expr& element) {
    Node& node = graph_[id];
    node = Node{.dtype = node.dtype,
                .shape = node.shape,
                .name = node.name,
                .layers = node.layers,
                .value = element,
                .origin = node.origin};
  }

  void lay_out(TensorId id) {
    Node& node = graph_[id];
    if (node.kind == NodeKind::Reshape) define_as_view(id, element_of(graph_, node, node.axes()));
    if (node.kind == NodeKind::Concat && !is_constant(id)) return lay_out_concat(id);
    if (!node.is_computed()) return;
    if (node.kind == NodeKind::Contract && !is_constant(id)) prepare_contract(node);
    node.transform([&](const Expr& expr) { return inline_views(expr); });
    if (!is_view(node) && !is_constant(id)) define_as_view(id, reorder(node));
  }

  /// The largest source that is not constant. Of equals it is the newest, which the node is likeliest to
  /// join.
  Expr main_read(const Node& node) const {
    std::pair<int64_t, TensorId> best;
    Expr chosen;
    const bool contract = node.kind == NodeKind::Contract && !is_constant(node.term);
    for (const Expr& read : contract ? find_all(Op::Read, {node.term}) : node.reads()) {
      if (is_constant(tensor_of(read))) continue;
      int64_t reach = 1;
      for (const Expr& axis : find_all(Op::Var, read.args())) {
        if (!is_symbol(axis))
          reach *=
              axis.extent().defined() ? estimate(axis.extent()) : std::max<int64_t>(axis.bounds().max, 0) + 1;
      }
      if (!chosen.defined() || std::pair(reach, tensor_of(read)) > best) {
        best = {reach, tensor_of(read)};
        chosen = read;
      }
    }
    return chosen;
  }

  /// Adds a node like `node` with its axes in memory order, and returns the Read that stands for `node`.
  Expr reorder(const Node& node) {
    AxisOrder outer(node.axes(), node.shape);
    AxisOrder inner(node.reduction_axes(), node.reduction);
    const Expr main = main_read(node);
    for (AxisOrder* order : {&outer, &inner}) {
      order->drop_unit_axes();
      if (!main.defined()) continue;
      order->split_for(position_of(graph_, main));
      order->sort_like(main);
    }
    if (node.kind == NodeKind::Contract) {
      if (const auto channels = own_axis(node, node.weight, node.term)) outer.move_last(*channels);
    }
    Node moved = node;
    moved.shape = outer.shape();
    moved.reduction = inner.shape();
    const Bindings axes = bind_axes(node, outer.join(moved.axes()), inner.join(moved.reduction_axes()));
    moved.transform([&](const Expr& expr) { return substitute(expr, axes); });
    return graph_.add(std::move(moved))(outer.split(node.axes()));
  }

  /// Whether the inner loop can walk along `term` with nothing to decide.
  bool is_streamable(const Node& node, const Expr& term) const {
    const std::optional<PaddedRead> padded = as_padded_read(term);
    if (!padded) return false;
    if (padded->inside.is(1)) return true;
    AxisOrder order(node.reduction_axes(), node.reduction);
    order.drop_unit_axes();
    order.split_for(position_of(graph_, padded->read));
    order.sort_like(padded->read);
    if (order.shape().empty()) return true;
    Indices named(order.shape().size(), 0);
    named.back() = counter("k", order.shape().back());
    const Bindings innermost = ir::bind(node.reduction_axes(), order.join(named));
    return estimate(order.shape().back()) >= kShortestPaddedRun &&
           !contains(padded->inside, node.reduction_axes()[order.axes().back()]) &&
           stride_of(substitute(position_of(graph_, padded->read), innermost), named.back()) == Expr(1);
  }

  /// Stores the term's source with its padding around it, and returns the plain Read of that.
  Expr store_padded(const Node& node, const PaddedRead& term) {
    const Tensor source = graph_.tensor(tensor_of(term.read));
    const Bindings extents = bind_axes(node, node.shape, node.reduction);
    const auto largest = [&](const Expr& index) {
      Bindings corner = extents;
      for (auto& [axis, extent] : corner)
        extent = stride_of(index, axis).value_or(1).bounds().max < 0 ? Expr(0) : extent - 1;
      return substitute(index, std::move(corner));
    };
    Indices first;
    Shape shape;
    for (int axis = 0; const Expr& index : term.read.args()) {
      const Expr& extent = source.dim(axis++);
      const Expr last = extent.is_const() ? Expr(index.bounds().max) : largest(index);
      first.emplace_back(term.inside.is(1) ? 0 : index.bounds().min);
      shape.push_back(term.inside.is(1) ? extent : last + 1 - first.back());
    }
    const auto shifted = [&](Indices indices, int sign) {
      for (size_t axis = 0; axis < indices.size(); ++axis) indices[axis] = indices[axis] + first[axis] * sign;
      return indices;
    };
    const Tensor padded = graph_.compute(
        shape, [&](const Indices& i) { return inline_views(source.padded(shifted(i, 1), term.padding)); });
    Expr read = padded(shifted(term.read.args(), -1));
    if (shape.empty() || estimate(shape.back()) >= 2 * kShortestPaddedRun) return read;
    return substitute(reorder(padded.node()), ir::bind(padded.node().axes(), read.args()));
  }

  void prepare_contract(Node& node) {
    // The constant should be the operand that is packed.
    if (is_constant(node.term) && own_axis(node, node.term, node.weight)) std::swap(node.term, node.weight);
    const std::optional<PaddedRead> term = as_padded_read(node.term);
    if (!term || !own_axis(node, node.weight, node.term) || is_streamable(node, inline_views(node.term)))
      return;
    if (!node.reduction.empty() && patch_layout(node, target_) && as_padded_read(inline_views(node.term)))
      return;
    const Expr whole = in_bounds(term->read.args(), graph_[tensor_of(term->read)].shape);
    if (term->inside.is(1) || term->inside == whole) node.term = store_padded(node, *term);
  }

  void lay_out_concat(TensorId id) {
    const Node node = graph_[id];
    const auto weight = [&](TensorId part) { return is_constant(part) ? 0 : byte_estimate(graph_[part]); };
    const Tensor largest = graph_.tensor(*std::ranges::max_element(node.operands, {}, weight));
    Node leader = largest.node();
    leader = Node{.shape = leader.shape, .value = inline_views(largest(leader.axes()))};
    AxisOrder order(leader.axes(), leader.shape);
    if (const Expr main = main_read(leader); main.defined()) order.sort_like(main);

    const std::vector<int> axes = order.axes();
    std::vector<Tensor> parts;
    for (const TensorId operand : node.operands) {
      const Tensor part = graph_.tensor(operand);
      parts.push_back(graph_.compute(order.split(part.shape()),
                                     [&](const Indices& i) { return inline_views(part(order.join(i))); }));
    }
    const Tensor joined =
        graph_.concat(parts, static_cast<int>(std::ranges::find(axes, node.axis) - axes.begin()));
    joined.node().name = node.name;
    define_as_view(id, joined(order.split(node.axes())));
  }

  Graph& graph_;
  const target::Target& target_;
  std::vector<bool> constant_;
  TensorId first_new_;  ///< nodes from this one on were added here
};

}  // namespace

void choose_layouts(Graph& graph, const target::Target& target) { Layouts(graph, target).run(); }

}  // namespace ingot::passes
