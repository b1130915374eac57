// Parts of a kernel's Exprs move into tensors of their own, laid out as the kernel reads them: what is
// constant, and what would otherwise be gathered again and again, such as each channel's share of a group's
// mean.
#include <algorithm>

#include "ir/evaluate.h"
#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

constexpr int64_t kLeastReuse = 16;
/// On a CPU a constant may grow by this, if that saves gathering it by constant indices in each run.
constexpr int64_t kMostGatheredBytes = 1 << 20;

class Hoisting {
 public:
  Hoisting(Graph& graph, const std::vector<bool>& constant, const Node& node, bool vectorized)
      : graph_(graph), constant_(constant), node_(node), vectorized_(vectorized) {}

  Expr hoist(const Expr& expr) {
    if (!expr.reads_memory()) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Expr result = is_constant(expr) ? stored(expr) : gathered(expr);
    if (!result.defined()) {
      std::vector<Expr> args = expr.args();
      for (Expr& arg : args) arg = hoist(arg);
      result = with_args(expr, std::move(args));
    }
    return done_[expr] = result;
  }

 private:
  bool is_constant(const Expr& expr) const {
    return std::ranges::all_of(subexpressions({expr}), [&](const Expr& part) {
      if (part.op() == Op::Var)
        return !is_symbol(part) && !part.extent().defined() && part != node_.accumulator();
      return part.op() != Op::Read || constant_[tensor_of(part)];
    });
  }

  Expr stride_along(const Expr& read, const Indices& axes) const {
    return stride_of(position_of(graph_, read), axes.empty() ? Expr(0) : axes.back()).value_or(-1);
  }

  /// Whether neighbouring lanes read neighbouring elements, or all the same one.
  bool suits_lanes(const Expr& read) const {
    const Expr across = stride_along(read, node_.axes());
    const Expr along = stride_along(read, node_.reduction_axes());
    const auto is_reduced_in_order = [&](const Expr& term) {
      return stride_along(term, node_.reduction_axes()).is(1);
    };
    return across.is(1) || (across.is(0) && along.is(0)) ||
           (along.is(1) &&
            (across.is(0) || std::ranges::all_of(find_all(Op::Read, {node_.term}), is_reduced_in_order)));
  }

  static bool is_plain_read(const Expr& expr) {
    return expr.op() == Op::Read && std::ranges::none_of(expr.args(), &Expr::reads_memory);
  }

  /// A constant for each of a few channels, such as an image's mean, would keep a map from taking a whole row
  /// of pixels as one axis.
  Expr repeated_along_row(const Expr& expr) {
    constexpr int64_t kFewChannels = 8;
    constexpr int64_t kLongestRow = 4096;
    const Indices axes = node_.axes();
    if (!vectorized_ || node_.reduces() || !node_.tile.empty() || axes.size() < 2 ||
        find_all(Op::Var, {expr}) != std::vector{axes.back()})
      return {};
    const Shape row(node_.shape.end() - 2, node_.shape.end());
    if (!static_shape(row) || estimate(row.back()) > kFewChannels || element_estimate(row) > kLongestRow)
      return {};
    return materialize(graph_, expr, {axes.end() - 2, axes.end()}, row);
  }

  /// The Read of a new tensor that holds a constant, unless that would be larger than its sources, or no
  /// better.
  Expr stored(const Expr& expr) {
    if (expr.dtype() == DType::Index) return {};
    if (Expr repeated = repeated_along_row(expr); repeated.defined()) return repeated;
    if (is_plain_read(expr) && suits_lanes(expr) && !find_all(Op::Var, {expr}).empty()) return expr;
    Expr read = materialize(graph_, expr, node_);
    const Node& added = graph_[tensor_of(read)];
    if (added.shape.empty()) {
      return constant_element({.dtype = added.dtype, .data = evaluate(graph_, {tensor_of(read)}).front()}, 0);
    }
    int64_t source_bytes = 0;
    for (const TensorId source : added.sources()) source_bytes += byte_estimate(graph_[source]);
    if (vectorized_ && !std::ranges::all_of(find_all(Op::Read, {expr}), is_plain_read))
      source_bytes += kMostGatheredBytes;
    return byte_estimate(added) <= source_bytes ? read : gathered(expr);
  }

  Expr gathered(const Expr& read) {
    if (!vectorized_ || node_.reduces() || !is_plain_read(read) || suits_lanes(read) ||
        !in_bounds(read.args(), graph_[tensor_of(read)].shape).is(1)) {
      return {};
    }
    Expr copy = materialize(graph_, read, node_);
    return element_estimate(graph_[tensor_of(copy)].shape) * kLeastReuse <= element_estimate(node_.shape)
               ? copy
               : Expr();
  }

  Graph& graph_;
  const std::vector<bool>& constant_;
  const Node& node_;
  bool vectorized_;
  Bindings done_;
};

}  // namespace

void hoist_operands(Graph& graph, const target::Target& target) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed()) continue;
    graph.work_for(node);
    const Node before = node;
    Hoisting hoisting(graph, constant, before, target.vector_bits > 0 && !target.is_c);
    if (node.kind == NodeKind::Contract && !node.tile.empty()) {
      node.value = hoisting.hoist(node.value);  // its other operands are packed
    } else {
      node.transform([&](const Expr& expr) { return hoisting.hoist(expr); });
    }
  }
}

}  // namespace ingot::passes
