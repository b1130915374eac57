// The questions are put as constant tensors with one element for each channel, which the evaluator answers.
//
// A channel is fixed if all that it reads is, or its weights are zero, or it always saturates. Saturation is
// found from the least and the greatest sum that integer operands can give. While each operation that follows
// is monotonic and wraps at neither of those, a result that is the same for both is the same for all sums.
#include "passes/prune/survey.h"

#include <algorithm>
#include <map>

#include "ir/evaluate.h"
#include "passes/analysis.h"

namespace ingot::passes {
namespace {

using namespace ir;

Indices variables_beside(const Expr& expr, const Expr& channel) {
  Indices variables = find_all(Op::Var, {expr});
  std::erase(variables, channel);
  return variables;
}

Tensor reduce_for_channels(Graph& graph, Op reducer, const Expr& term, const Expr& channel,
                           const Indices& variables, int64_t depth) {
  Shape extents;
  for (const Expr& variable : variables) extents.emplace_back(std::min(variable.bounds().max + 1, depth));
  return graph.reduce({channel.bounds().max + 1}, reducer, extents, [&](const Indices& i, const Indices& r) {
    Bindings bindings = ir::bind(variables, r);
    bindings[channel] = i[0];
    return substitute(term, std::move(bindings));
  });
}

std::vector<bool> flags_of(const Tensor& tensor) {
  const Bytes bytes = evaluate(tensor.graph(), {tensor.id()}).front();
  std::vector<bool> flags;
  for (const std::byte flag : bytes.view()) flags.push_back(flag != std::byte{0});
  return flags;
}

/// The condition under which `expr` is monotonic in one operand, if it holds at both ends of its range.
Expr is_monotonic(const Expr& expr, size_t operand) {
  const auto real = [](const Expr& x) { return cast(DType::F64, x); };
  const bool may_wrap = !is_float(expr.dtype());
  switch (expr.op()) {
    case Op::Min:
    case Op::Max:
    case Op::Round:
    case Op::SaturatingCast:
    case Op::DoublingHighMul:
    case Op::RoundingHighMul: return bool_const(true);
    case Op::Shr:
    case Op::RoundingShift: return bool_const(operand == 0);
    case Op::Shl: return bool_const(operand == 0) & equal(expr >> expr.arg(1), expr.arg(0));
    case Op::Cast: return may_wrap ? equal(real(expr), real(expr.arg(0))) : bool_const(true);
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
      return may_wrap ? equal(real(expr), apply(expr.op(), {real(expr.arg(0)), real(expr.arg(1))}))
                      : bool_const(true);
    default: return bool_const(false);
  }
}

class Survey {
 public:
  Survey(Graph& graph, const std::vector<bool>& constant, int64_t depth)
      : graph_(graph), constant_(constant), depth_(depth) {}

  std::vector<ChannelUse> run(const ChannelGroup& group) {
    for (const TensorId id : group.members) {
      const Node& node = graph_[id];
      const Expr flag = materialize(graph_, is_fixed(node), {node.axes().back()}, {node.shape.back()});
      fixed_[id] = evaluated(graph_.tensor(tensor_of(flag)));
    }
    std::vector<ChannelUse> uses;
    for (const ChannelReader& reader : group.readers) {
      const Node& node = graph_[reader.node];
      uses.push_back({flags_of(has_weights(node, node.reduction_axes()[reader.axis])),
                      flags_of(fixed_.at(reader.member))});
    }
    return uses;
  }

 private:
  /// A few weights should not cost as much as making all of them.
  Expr weight_of(const Node& node) const {
    const auto is_map = [&](TensorId id) {
      return graph_[id].kind == NodeKind::Compute && !graph_[id].reduces();
    };
    Expr weight = cast(node.accumulator_type, node.weight);
    for (Expr before; depth_ != kAllWeights && weight != before;)
      weight = inline_reads(graph_, before = weight, is_map);
    return weight;
  }

  Tensor has_weights(const Node& node, const Expr& channel) const {
    const Expr weight = weight_of(node);
    return reduce_for_channels(graph_, Op::Or, not_equal(weight, 0), channel,
                               variables_beside(weight, channel), depth_);
  }

  Expr is_fixed(const Node& node) const {
    const Expr channel = node.axes().back();
    Bindings causes;
    if (node.reduces()) {
      Expr sum_is_fixed = is_fixed(node.summand(), channel, {});
      if (node.kind == NodeKind::Contract && is_static_constant(node.weight, constant_)) {
        sum_is_fixed = sum_is_fixed | ~has_weights(node, channel)({channel});
        causes = saturation(node);
      }
      causes[node.accumulator()] = sum_is_fixed;
    }
    return is_fixed(node.value, channel, causes);
  }

  /// `causes` has the conditions under which some of its parts are fixed, whatever their operands do.
  Expr is_fixed(const Expr& expr, const Expr& channel, const Bindings& causes) const {
    Bindings answers;
    for (const Expr& part : subexpressions({expr})) {
      const auto cause = causes.find(part);
      Expr answer = bool_const(part.op() != Op::Var || cause == causes.end());
      for (const Expr& arg : part.args()) answer = answer & answers.at(arg);
      if (part.op() == Op::Read && !constant_[tensor_of(part)]) {
        const auto member = fixed_.find(tensor_of(part));
        const bool is_own = member != fixed_.end() && part.args().back() == channel;
        answer = is_own ? answer & member->second({channel}) : bool_const(false);
      }
      answers[part] = cause == causes.end() ? answer : answer | cause->second;
    }
    return answers.at(expr);
  }

  /// For each clamp that follows a Contract's sum, the condition that it always gives the same.
  Bindings saturation(const Node& node) const {
    const Expr channel = node.axes().back();
    const Indices steps = node.reduction_axes();
    const auto is_step = [&](const Expr& used) { return std::ranges::count(steps, used) > 0; };
    const auto is_short = [](const Expr& x) { return is_integer(x.dtype()) && size_of(x.dtype()) <= 2; };
    if (!is_integer(node.accumulator_type) || !is_short(node.term) || !is_short(node.weight) ||
        !static_shape(node.reduction) ||
        !std::ranges::all_of(variables_beside(node.weight, channel), is_step)) {
      return {};
    }
    const Interval terms = range_of(node.term.dtype());
    const Expr weight = cast(DType::I64, weight_of(node));
    const auto extreme = [&](Op which) {
      const Expr product = apply(which, {weight * terms.min, weight * terms.max});
      return reduce_for_channels(graph_, Op::Add, product, channel, steps, depth_)({channel});
    };
    const Expr least = extreme(Op::Min);
    const Expr most = extreme(Op::Max);
    const auto at = [&](const Expr& expr, const Expr& sum) {
      return substitute(expr, {{node.accumulator(), cast(node.accumulator_type, sum)}});
    };
    const Interval sums = range_of(node.accumulator_type);
    Bindings monotonic = {{node.accumulator(), (least >= sums.min) & (most <= sums.max)}};
    const auto is_parameter = [&](const Expr& x) {
      return is_static_constant(x, constant_) && variables_beside(x, channel).empty();
    };
    Bindings conditions;
    for (const Expr& part : subexpressions({node.value})) {
      const auto operand =
          std::ranges::find_if(part.args(), [&](const Expr& x) { return monotonic.contains(x); });
      if (operand == part.args().end() ||
          std::ranges::count_if(part.args(), is_parameter) + 1 != std::ssize(part.args())) {
        continue;
      }
      const Expr step = is_monotonic(part, operand - part.args().begin());
      const Expr so_far = monotonic.at(*operand) & at(step, least) & at(step, most);
      monotonic[part] = so_far;
      if (part.op() == Op::Min || part.op() == Op::Max || part.op() == Op::SaturatingCast)
        conditions[part] = so_far & equal(at(part, least), at(part, most));
    }
    return conditions;
  }

  Graph& graph_;
  const std::vector<bool>& constant_;
  int64_t depth_;
  std::map<TensorId, Tensor> fixed_;  ///< for each member, a flag for each channel
};

}  // namespace

std::vector<ChannelUse> survey(Graph& graph, const std::vector<bool>& constant, const ChannelGroup& group,
                               int64_t depth) {
  return Survey(graph, constant, depth).run(group);
}

std::vector<bool> holds_throughout(Graph& graph, const Expr& condition, const Expr& channel) {
  return flags_of(reduce_for_channels(graph, Op::And, condition, channel,
                                      variables_beside(condition, channel), kAllWeights));
}

}  // namespace ingot::passes
