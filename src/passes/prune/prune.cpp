// A channel can go if each Contract that sums over it has only zero weights for it, or finds it fixed, which
// is to say independent of the model's inputs. What the fixed ones would have added joins the Contract's
// bias. Padding makes that bias differ along the border, and then it must be smaller than the weights that it
// saves.
#include <algorithm>
#include <map>
#include <numeric>

#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"
#include "passes/prune/border_table.h"
#include "passes/prune/survey.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// What a reader needs of a channel.
enum class Need : uint8_t { Nothing, Bias, BorderBias, Channel };
using Needs = std::vector<Need>;

/// Dense layers are told from pruned ones by this many weights along each axis.
constexpr int64_t kFewWeights = 8;

Needs needs_of(const ChannelUse& use) {
  Needs needs;
  for (size_t channel = 0; channel < use.is_read.size(); ++channel)
    needs.push_back(!use.is_read[channel]   ? Need::Nothing
                    : use.is_fixed[channel] ? Need::Bias
                                            : Need::Channel);
  return needs;
}

class Pruning {
 public:
  Pruning(Graph& graph, const std::vector<bool>& constant, const ChannelGroup& group, int64_t granule)
      : graph_(graph), constant_(constant), group_(group), granule_(granule) {}

  /// Returns whether it removed any channel.
  bool run() {
    if (group_.channels <= granule_) return false;
    for (const int64_t depth : {kFewWeights, kAllWeights}) {
      needs_.clear();
      std::ranges::transform(survey(graph_, constant_, group_, depth), std::back_inserter(needs_), needs_of);
      if (std::ssize(choose(Need::Channel)) == group_.channels) return false;
    }
    for (const TensorId id : group_.members) tabulate(id);
    for (size_t i = 0; i < needs_.size(); ++i) find_borders(group_.readers[i], needs_[i]);

    Plan plan = plan_for(choose(Need::BorderBias));
    if (Plan bolder = plan_for(choose(Need::Channel)); bytes_of(bolder) < bytes_of(plan))
      plan = std::move(bolder);
    if (std::ssize(plan.kept) == group_.channels) return false;
    for (Bias& bias : plan.biases) {
      Node& node = graph_[bias.reader];
      graph_.work_for(node);
      bias.values.table = evaluated(bias.values.table);
      node.value = substitute(node.value, {{bias.replaced, node.accumulator() + bias.values(node.axes())}});
    }
    keep_channels(graph_, constant_, group_, plan.kept);
    return true;
  }

 private:
  struct Bias {
    TensorId reader;
    Expr replaced;  ///< the reader's sum, with the bias that it had
    BorderTable values;
  };
  struct Plan {
    std::vector<int32_t> kept;
    std::vector<Bias> biases;
  };

  /// The channels of which some reader needs at least this much, and the next most needed to fill a granule.
  std::vector<int32_t> choose(Need least) const {
    Needs most(group_.channels, Need::Nothing);
    for (const Needs& needs : needs_)
      std::ranges::transform(most, needs, most.begin(), [](Need a, Need b) { return std::max(a, b); });
    const int64_t needed = std::ranges::count_if(most, [&](Need need) { return need >= least; });
    std::vector<int32_t> channels(group_.channels);
    std::iota(channels.begin(), channels.end(), 0);
    std::ranges::stable_sort(channels, std::greater(), [&](int32_t channel) { return most[channel]; });
    channels.resize(
        std::min((std::max<int64_t>(needed, 1) + granule_ - 1) / granule_ * granule_, group_.channels));
    std::ranges::sort(channels);
    return channels;
  }

  /// Finds what a member holds when all else that depends on the inputs is zero, as its fixed channels always
  /// do.
  void tabulate(TensorId id) {
    Node node = graph_[id];
    const Expr channel = node.axes().back();
    const auto is_foreign = [&](const Expr& read) {
      return !constant_[tensor_of(read)] && (read.args().empty() || read.args().back() != channel);
    };
    if (std::ranges::any_of(find_all(Op::Read, {node.term}), is_foreign)) {
      node = {.dtype = node.dtype,
              .shape = node.shape,
              .value = substitute(node.value, {{node.accumulator(), int_const(node.accumulator_type, 0)}})};
    }
    bool is_known = true;
    const auto without_inputs = [&](const Expr& part) {
      if (part.op() != Op::Read || constant_[tensor_of(part)]) return part;
      if (is_foreign(part)) return int_const(part.type(), 0);
      const auto member = tables_.find(tensor_of(part));
      is_known &= member != tables_.end();
      return is_known ? member->second(part.args()) : part;
    };
    node.transform([&](const Expr& expr) { return rewrite(expr, without_inputs); });
    if (node.kind == NodeKind::Contract) {
      // A channel that is not fixed may come out infinite, which zero weights must still silence.
      node.term = select(equal(cast(node.accumulator_type, node.weight), 0), 0,
                         cast(node.accumulator_type, node.term));
    }
    if (const auto table = is_known ? BorderTable::of(graph_, std::move(node)) : std::nullopt)
      tables_[id] = *table;
  }

  /// The element that a fixed channel has at its first position.
  Expr first_element(const ChannelReader& reader) const {
    Indices indices(graph_[reader.member].shape.size(), 0);
    indices.back() = graph_[reader.node].reduction_axes()[reader.axis];
    return tables_.at(reader.member)(indices);
  }

  void find_borders(const ChannelReader& reader, Needs& needs) {
    if (std::ranges::count(needs, Need::Bias) == 0) return;
    std::vector<bool> is_uniform(needs.size());
    if (const auto member = tables_.find(reader.member); member != tables_.end()) {
      const Node& node = graph_[reader.node];
      const Expr channel = node.reduction_axes()[reader.axis];
      const auto is_first = [&](const Expr& x) {
        return equal(cast(node.accumulator_type, x), cast(node.accumulator_type, first_element(reader)));
      };
      Indices anywhere = member->second.table.node().axes();
      anywhere.back() = channel;
      Expr condition = is_first(member->second.table(anywhere));
      if (node.term.op() == Op::Select) condition = condition & is_first(node.term.arg(2));
      is_uniform = holds_throughout(graph_, condition, channel);
    }
    for (size_t channel = 0; channel < needs.size(); ++channel) {
      if (needs[channel] == Need::Bias && !is_uniform[channel]) needs[channel] = Need::BorderBias;
    }
    // With open sizes, the border may have no table.
    for (const Need need : {Need::BorderBias, Need::Bias}) {
      if (!tables_.contains(reader.member) || !bias_for(reader, needs))
        std::ranges::replace(needs, need, Need::Channel);
    }
  }

  /// The reader's bias once it has taken over the channels that need one.
  std::optional<Bias> bias_for(const ChannelReader& reader, const Needs& needs) const {
    Node node = graph_[reader.node];
    std::vector<uint8_t> flags;
    for (const Need need : needs) flags.push_back(need == Need::Bias || need == Need::BorderBias ? 1 : 0);
    const Tensor is_folded = graph_.constant(DType::Bool, {flags.size()}, Bytes::own(flags));
    const Expr read = find_all(Op::Read, {node.term}).front();
    const Expr term = std::ranges::count(needs, Need::BorderBias) > 0
                          ? substitute(node.term, {{read, tables_.at(reader.member)(read.args())}})
                          : first_element(reader);
    node.term = select(is_folded({read.args().back()}), cast(node.accumulator_type, term), 0);

    const Expr sum = sole_user(node.value, node.accumulator());
    const bool has_bias = sum.defined() && sum.op() == Op::Add && sum.arg(0) != sum.arg(1) &&
                          is_static_constant(sum, constant_);
    const Expr replaced = has_bias ? sum : node.accumulator();
    node.value = replaced;
    node.dtype = node.accumulator_type;
    const std::optional<BorderTable> values = BorderTable::of(graph_, std::move(node));
    return values ? std::optional(Bias{reader.node, replaced, *values}) : std::nullopt;
  }

  Plan plan_for(std::vector<int32_t> kept) const {
    Plan plan{.kept = std::move(kept)};
    for (size_t i = 0; Needs needs : needs_) {
      const ChannelReader& reader = group_.readers[i++];
      for (const int32_t channel : plan.kept) needs[channel] = Need::Nothing;
      if (std::ranges::max(needs) != Need::Nothing) plan.biases.push_back(bias_for(reader, needs).value());
    }
    return plan;
  }

  /// Of the weights and biases that depend on the plan.
  int64_t bytes_of(const Plan& plan) const {
    int64_t weights = 0;
    const auto add_weights = [&](TensorId id) {
      if (graph_[id].kind != NodeKind::Contract) return;
      for (const Expr& read : find_all(Op::Read, {graph_[id].weight}))
        weights += byte_estimate(graph_[tensor_of(read)]);
    };
    std::ranges::for_each(group_.members, add_weights);
    std::ranges::for_each(group_.readers, add_weights, &ChannelReader::node);
    int64_t bytes = weights / group_.channels * std::ssize(plan.kept);
    for (const Bias& bias : plan.biases) bytes += byte_estimate(bias.values.table.node());
    return bytes;
  }

  Graph& graph_;
  const std::vector<bool>& constant_;
  const ChannelGroup& group_;
  int64_t granule_;
  std::vector<Needs> needs_;  ///< of each reader
  std::map<TensorId, BorderTable> tables_;
};

/// Gives the channels an axis of their own, if the node is a dense layer over a flattened tensor.
bool split_reduction(const Graph& graph, Node& node) {
  if (node.kind != NodeKind::Contract || node.term.op() != Op::Read || node.term.args().empty() ||
      node.reduction.empty() || !node.reduction.back().is_const()) {
    return false;
  }
  const Expr run = node.reduction_axes().back();
  const Expr channels = graph[tensor_of(node.term)].shape.back();
  const Expr& index = node.term.args().back();
  if (index.is_const() || index == run || index != run % channels ||
      !(node.reduction.back() % channels).is(0))
    return false;
  node.reduction.back() = node.reduction.back() / channels;
  node.reduction.push_back(channels);
  const Indices steps = node.reduction_axes();
  node.transform(
      [&](const Expr& expr) { return substitute(expr, {{run, steps.end()[-2] * channels + steps.back()}}); });
  return true;
}

}  // namespace

void prune_channels(Graph& graph, const target::Target& target) {
  const int64_t granule = std::max(lanes_of(target, DType::I32), 4);
  std::vector<TensorId> flattening;
  for (const TensorId id : graph.order()) {
    if (split_reduction(graph, graph[id])) flattening.push_back(id);
  }
  // Fewer outputs may leave a layer's inputs unread, and fewer inputs may leave its outputs fixed.
  for (bool changed = true; std::exchange(changed, false);) {
    std::vector<bool> constant = find_constants(graph);
    for (const ChannelGroup& group : find_channel_groups(graph, constant)) {
      if (!Pruning(graph, constant, group, granule).run()) continue;
      constant = find_constants(graph);
      changed = true;
    }
  }
  for (const TensorId id : flattening) graph[id] = with_inner_axes_joined(graph[id]);
}

}  // namespace ingot::passes
