// Fusion is substitution, in two directions. A map (a Compute without a reduction) is inlined into its
// readers; or it becomes the epilogue of the reduction that it reads. Maps that are read element for element
// merge first, from the outputs backwards, so that a diamond such as x * sigmoid(x) closes before it meets
// its source.
#include <algorithm>
#include <ranges>
#include <set>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Bounds compile time, and the depth of recursion over an Expr.
constexpr size_t kMostSubexpressions = 1000;
/// Two reads and one operation.
constexpr int kCheapCost = 3;

bool is_map(const Node& node) { return node.kind == NodeKind::Compute && !node.reduces(); }

std::vector<Expr> reads_of(const std::vector<Expr>& exprs, TensorId tensor) {
  std::vector<Expr> reads = find_all(Op::Read, exprs);
  std::erase_if(reads, [&](const Expr& read) { return tensor_of(read) != tensor; });
  return reads;
}

class Fusion {
 public:
  Fusion(Graph& graph, int64_t max_layers) : graph_(graph), max_layers_(max_layers) {}

  void run() {
    sweep(&Fusion::move_literal_factor);
    sweep(&Fusion::merge_elementwise);
    while (sweep(&Fusion::become_epilogue) || sweep(&Fusion::inline_into_readers)) {
    }
  }

 private:
  static constexpr TensorId kResult = -1;

  /// Tries `step` on each node, from the outputs backwards.
  bool sweep(bool (Fusion::*step)(TensorId)) {
    const std::vector<TensorId> order = graph_.order();
    constant_ = find_constants(graph_);
    users_.assign(graph_.size(), {});
    for (const TensorId id : graph_.results()) users_[id].insert(kResult);
    for (const TensorId id : order) {
      for (const TensorId source : graph_[id].sources()) users_[source].insert(id);
    }
    bool changed = false;
    for (const TensorId id : std::views::reverse(order)) {
      if (!users_[id].empty()) changed |= (this->*step)(id);
    }
    return changed;
  }

  void redefine(TensorId id, Node node) {
    retire(id);
    graph_[id] = std::move(node);
    for (const TensorId source : graph_[id].sources()) users_[source].insert(id);
  }

  void retire(TensorId id) {
    for (const TensorId source : graph_[id].sources()) users_[source].erase(id);
  }

  bool may_join(const Node& producer, const Node& consumer) const {
    const bool enters_region = consumer.origin != producer.origin;  // which may be a loop
    return !enters_region && std::ssize(merged_layers(producer, consumer)) <= max_layers_ &&
           subexpressions({producer.value, consumer.value, consumer.term}).size() <= kMostSubexpressions;
  }

  /// Whether `user` could hold the producer's arithmetic without doing it more than about once an element.
  bool reads_once(TensorId user, TensorId producer) const {
    if (user == kResult || !graph_[user].is_computed() || !may_join(graph_[producer], graph_[user]))
      return false;
    const Node& node = graph_[user];
    const auto in_term = std::ssize(reads_of({node.term, node.weight}, producer));
    const auto in_value = std::ssize(reads_of({node.value}, producer));
    if (in_term > 0 && node.kind == NodeKind::Contract) return false;
    if (!node.tile.empty() && is_map(graph_[producer]) && is_map(node)) return false;
    const int64_t times =
        element_estimate(node.shape) * (in_value + in_term * element_estimate(node.reduction));
    return 2 * times <= 3 * element_estimate(graph_[producer].shape);
  }

  void inline_everywhere(TensorId id) {
    for (const TensorId user : std::set(users_[id])) {
      Node node = graph_[user];
      node.transform(
          [&](const Expr& expr) { return inline_reads(graph_, expr, [&](TensorId x) { return x == id; }); });
      if (!constant_[id]) node.layers = merged_layers(graph_[id], node);
      redefine(user, std::move(node));
    }
    retire(id);
  }

  /// (x * 0.125) . w is (x . w) * 0.125, which needs no pass over x.
  bool move_literal_factor(TensorId id) {
    Node node = graph_[id];
    if (node.kind != NodeKind::Contract || !is_float(node.accumulator_type)) return false;
    for (Expr* operand : {&node.term, &node.weight}) {
      if (operand->op() != Op::Read || operand->dtype() != node.accumulator_type) continue;
      const Node& source = graph_[tensor_of(*operand)];
      if (!is_map(source) || !may_join(source, node) || users_[tensor_of(*operand)].size() != 1) continue;
      const Expr product = element_of(graph_, source, operand->args());
      if (product.op() != Op::Mul || product.arg(0).op() != Op::Read || !is_moderate(product.arg(1)))
        continue;
      *operand = product.arg(0);
      node.value = substitute(node.value, {{node.accumulator(), node.accumulator() * product.arg(1)}});
      node.layers = merged_layers(source, node);
    }
    redefine(id, std::move(node));
    return false;
  }

  /// A factor that cannot be what keeps the products in range.
  static bool is_moderate(const Expr& factor) {
    const double size = std::abs(factor.as_float().value_or(0));
    return size > 1e-3 && size < 1e3;
  }

  bool merge_elementwise(TensorId id) {
    const Node& node = graph_[id];
    const TensorId user = *users_[id].begin();
    if (!is_map(node) || !node.tile.empty() || users_[id].size() != 1 || !reads_once(user, id)) return false;
    if (!is_map(graph_[user]) ||
        !reads_in_order(graph_, graph_[user], reads_of({graph_[user].value}, id).front())) {
      return false;
    }
    // Requantising should stay with its own reduction, or the wide accumulators would be stored.
    const auto wider = [&](TensorId source) { return byte_estimate(graph_[source]) > byte_estimate(node); };
    if (node.dtype != DType::Bool && std::ranges::any_of(node.sources(), wider)) return false;
    inline_everywhere(id);
    return true;
  }

  bool is_cheap(const Node& node) const {
    const auto large = [&](TensorId source) {
      return 2 * byte_estimate(graph_[source]) > byte_estimate(node);
    };
    return cost_of(node.value) <= kCheapCost && std::ranges::count_if(node.sources(), large) <= 1;
  }

  bool inline_into_readers(TensorId id) {
    const Node& node = graph_[id];
    if (!is_map(node) || !node.tile.empty() || (users_[id].size() > 1 && !is_cheap(node))) return false;
    if (!std::ranges::all_of(users_[id], [&](TensorId user) { return reads_once(user, id); })) return false;
    inline_everywhere(id);
    return true;
  }

  /// Whether each source that cannot be rearranged at compile time is read along the last axis, or not at
  /// all.
  bool reads_lanes(const Node& node) const {
    if (node.shape.empty()) return true;
    return std::ranges::all_of(find_all(Op::Read, {node.value}), [&](const Expr& read) {
      const std::optional<Expr> stride = stride_of(position_of(graph_, read), node.axes().back());
      return constant_[tensor_of(read)] || (stride && (stride->is(0) || stride->is(1)));
    });
  }

  bool become_epilogue(TensorId id) {
    const Node& node = graph_[id];
    const TensorId user = *users_[id].begin();
    if (!node.is_computed() || (is_map(node) && node.tile.empty()) || users_[id].size() != 1) return false;
    if (user == kResult || !is_map(graph_[user]) || !graph_[user].tile.empty() ||
        constant_[id] != constant_[user]) {
      return false;
    }
    const Node map = graph_[user];
    const std::vector<Expr> reads = reads_of({map.value}, id);
    if (reads.size() != 1 || !reads_in_order(graph_, map, reads.front()) || !may_join(node, map))
      return false;

    Bindings bindings = ir::bind(map.axes(), reshape_indices(node.axes(), node.shape, map.shape));
    bindings[reads.front()] = node.value;
    Node fused = node;
    fused.value = substitute(map.value, std::move(bindings));
    fused.dtype = map.dtype;
    fused.name = map.name;
    fused.layers = merged_layers(node, map);
    if (!reads_lanes(fused)) return false;

    redefine(id, std::move(fused));
    redefine(user, Node{.kind = NodeKind::Reshape, .dtype = map.dtype, .shape = map.shape, .operands = {id}});
    read_through(user);
    return true;
  }

  /// No Expr reads a Reshape.
  void read_through(TensorId reshape) {
    for (const TensorId user : std::set(users_[reshape])) {
      if (user == kResult || graph_[user].kind == NodeKind::Concat || graph_[user].is_control()) continue;
      Node node = graph_[user];
      if (node.kind == NodeKind::Reshape) node.operands = graph_[reshape].operands;
      node.transform([&](const Expr& expr) {
        return inline_reads(graph_, expr, [&](TensorId source) { return source == reshape; });
      });
      redefine(user, std::move(node));
    }
    if (users_[reshape].empty()) retire(reshape);
  }

  Graph& graph_;
  int64_t max_layers_;
  std::vector<bool> constant_;
  std::vector<std::set<TensorId>> users_;
};

}  // namespace

void fuse(Graph& graph, int64_t max_layers) { Fusion(graph, max_layers).run(); }

}  // namespace ingot::passes
