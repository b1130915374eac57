#include "passes/precision.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// A shorter run of odd length takes about as many steps in pairs.
constexpr int64_t kShortestOddRun = 5;
/// A weight that is computed has to be paired up in each run, which fewer rows do not repay.
constexpr int64_t kLeastRowsToPack = 32;

Product kind_of(const Node& node, const std::vector<bool>& constant) {
  if (node.reduction.size() > 1) return Product::Convolution;
  const bool has_weights =
      reads_only_constants(constant, node.weight) || reads_only_constants(constant, node.term);
  return has_weights ? Product::Dense : Product::BatchMatmul;
}

class Lowering {
 public:
  explicit Lowering(Graph& graph) : graph_(graph), constant_(find_constants(graph)), users_(graph.size()) {
    for (const TensorId id : graph.order()) {
      for (const TensorId source : graph[id].sources()) users_[source].push_back(id);
    }
  }

  void run(const std::set<std::string>& exact_layers) {
    const auto is_exact = [&](const std::string& layer) { return exact_layers.contains(layer); };
    std::vector<TensorId> chosen;
    for (const TensorId id : graph_.order()) {
      if (constant_[id] || graph_[id].kind != NodeKind::Contract) continue;
      if (std::ranges::any_of(graph_[id].layers, is_exact)) {
        std::ranges::copy(graph_[id].sources(), std::inserter(kept_, kept_.end()));
      } else if (gains(graph_[id])) {
        chosen.push_back(id);
      }
    }
    std::ranges::copy(graph_.results(), std::inserter(kept_, kept_.end()));
    for (const TensorId id : chosen) {
      const TensorId source = tensor_of(find_all(Op::Read, {graph_[id].term}).front());
      if (graph_[source].dtype == DType::F32 && may_narrow(source, -1)) narrow(source);
    }
    for (const TensorId id : chosen) round_operands(graph_[id]);
  }

 private:
  /// Whether the instruction would find its pairs of terms side by side.
  bool gains(const Node& node) const {
    const std::optional<PaddedRead> term = as_padded_read(node.term);
    const std::optional<AxisRoles> roles = axis_roles(node);
    if (!term || !roles || node.reduction.empty() || node.accumulator_type != DType::F32 ||
        node.term.dtype() != DType::F32 || node.weight.dtype() != DType::F32) {
      return false;
    }
    const int64_t rows = element_estimate(extents_of(node, roles->rows));
    if (!reads_only_constants(constant_, node.weight) && rows < kLeastRowsToPack) return false;
    return stride_of(position_of(graph_, term->read), node.reduction_axes().back()) == Expr(1) &&
           (estimate(node.reduction.back()) >= kShortestOddRun || (node.reduction.back() % 2).is(0));
  }

  /// Whether only kernels write it and read it, besides the container that it lies in.
  bool may_narrow(TensorId id, TensorId container) const {
    const Node& node = graph_[id];
    const auto reads = [&](TensorId user) { return user == container || graph_[user].is_computed(); };
    const auto is_own = [&](TensorId part) { return may_narrow(part, id); };
    return !kept_.contains(id) && std::ranges::all_of(users_[id], reads) &&
           (node.is_computed() || (node.is_container() && std::ranges::all_of(node.operands, is_own)));
  }

  void narrow(TensorId id) {
    Node& node = graph_[id];
    if (std::exchange(node.dtype, DType::BF16) == DType::BF16) return;
    if (node.is_computed()) node.value = cast(DType::BF16, node.value);
    for (const TensorId part : node.operands) narrow(part);
    for (const TensorId user : users_[id]) {
      Node& reader = graph_[user];
      const Expr term = reader.term;
      reader.transform([&](const Expr& expr) { return widen_reads(expr, id); });
      // A Contract widens its term by itself, which keeps it the plain read that kernels expect.
      const std::optional<PaddedRead> padded =
          reader.kind == NodeKind::Contract ? as_padded_read(term) : std::nullopt;
      if (padded && tensor_of(padded->read) == id) reader.term = rounded(*padded, id);
    }
  }

  Expr widen_reads(const Expr& expr, TensorId id) const {
    return rewrite(expr, [&](const Expr& part) {
      const bool is_stale = part.op() == Op::Read && tensor_of(part) == id && part.dtype() == DType::F32;
      return is_stale ? cast(DType::F32, read(graph_, id, part.args())) : part;
    });
  }

  Expr rounded(const PaddedRead& term, TensorId narrowed) const {
    return select(term.inside, read(graph_, narrowed, term.read.args()), cast(DType::BF16, term.padding));
  }

  TensorId rounded_copy(TensorId id) {
    const auto [copy, is_new] = copies_.try_emplace(id);
    const Tensor source = graph_.tensor(id);
    if (is_new) {
      copy->second =
          graph_.compute(source.shape(), [&](const Indices& i) { return cast(DType::BF16, source(i)); }).id();
    }
    return copy->second;
  }

  void round_operands(Node& node) {
    const std::optional<PaddedRead> term = as_padded_read(node.term);
    graph_.work_for(node);
    if (term && node.term.dtype() == DType::F32)
      node.term = rounded(*term, rounded_copy(tensor_of(term->read)));
    node.weight = cast(DType::BF16, node.weight);
  }

  Graph& graph_;
  std::vector<bool> constant_;
  std::vector<std::vector<TensorId>> users_;
  std::set<TensorId> kept_;  ///< in float32
  std::map<TensorId, TensorId> copies_;
};

}  // namespace

std::set<std::string> layers_with(const Graph& graph, const std::set<Product>& kinds) {
  const std::vector<bool> constant = find_constants(graph);
  std::set<std::string> layers;
  for (const TensorId id : graph.order()) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::Contract && kinds.contains(kind_of(node, constant)))
      layers.insert(node.layers.begin(), node.layers.end());
  }
  return layers;
}

void lower_precision(Graph& graph, const target::Target& target, const std::set<std::string>& exact_layers) {
  if (target.mixes_precision) Lowering(graph).run(exact_layers);
}

}  // namespace ingot::passes
