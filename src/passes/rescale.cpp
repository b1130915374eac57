// TFLite scales with two roundings: rounding_shift(doubling_high(x, m), s) + zero_point. While nothing
// overflows, that equals
//
//     (rounding_high(2x, m) + (2^s / 2 + zero_point * 2^s) + (2x >> 31)) >> s
//
// which is three or four instructions, and the last term can go where negative results are clamped anyway.
// Nearly dead channels have huge shifts and biases, which would overflow. But their results take at most one
// step over all the sums that can occur, so they get other constants that step at the same sum.
#include <algorithm>
#include <array>
#include <ranges>

#include "ir/evaluate.h"
#include "ir/rewrite.h"
#include "ops/fixed_point.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

constexpr int64_t kLongestShift = 23;
constexpr int64_t kLargestOperand = int64_t{1} << 29;

using ops::int32;

Expr within(const Expr& x, const Interval& range) {
  if (range.contains(x.bounds())) return x;
  const Interval type = range_of(x.dtype());
  return apply(Op::Within, {x, int_const(x.type(), std::max(range.min, type.min)),
                            int_const(x.type(), std::min(range.max, type.max))});
}

/// clamp(rounding_shift(doubling_high((x + bias) << left, multiplier), right) + zero_point)
struct Scaling {
  Expr x;
  Expr bias = int32(0);
  Expr left = int32(0);
  Expr multiplier;
  Expr right;
  int64_t zero_point = 0;
  Interval clamp;

  bool rounds_negatives() const { return clamp.min < zero_point; }
};

/// (rounding_high(x * factor + bias, multiplier) + offset) >> shift
using Formula = std::array<int64_t, 5>;
enum Field : uint8_t { Factor, Bias, Multiplier, Offset, Shift };

/// For one channel, whose `x` lies in `range`.
std::optional<Formula> find_formula(const Scaling& scaling, const Interval& range) {
  const int64_t bias = scaling.bias.attribute();
  const int64_t left = scaling.left.attribute();
  const int64_t right = scaling.right.attribute();
  const int64_t reach = std::max(-(range.min + bias), range.max + bias);
  if (left < 0 || left > 30 || right < 0 || scaling.multiplier.attribute() < 0 ||
      !range_of(DType::I32).contains({0, reach << left})) {
    return {};
  }
  if (right <= kLongestShift &&
      std::max({reach, std::abs(bias), -range.min, range.max}) < kLargestOperand >> left &&
      std::abs(scaling.zero_point) << right <= 2 * kLargestOperand &&
      (right > 0 || !scaling.rounds_negatives())) {
    const int64_t unit = int64_t{1} << right;
    return Formula{2 << left, bias * (2 << left), scaling.multiplier.attribute(),
                   unit / 2 + scaling.zero_point * unit, right};
  }

  const auto result = [&](int64_t x) {
    const Expr product = doubling_high_mul(int32((x + bias) * (int64_t{1} << left)), scaling.multiplier);
    return std::clamp(rounding_shift(product, scaling.right).attribute() + scaling.zero_point,
                      scaling.clamp.min, scaling.clamp.max);
  };
  const int64_t low = result(range.min);
  const int64_t high = result(range.max);
  if (high - low > 1 || std::abs(high) > 255) return {};
  if (low == high) return Formula{2, 0, 0, 2 * low + 1, 1};
  if (std::max(-range.min, range.max) >= 1 << (kLongestShift - 2)) return {};
  const int64_t step = *std::ranges::partition_point(std::views::iota(range.min, range.max),
                                                     [&](int64_t x) { return result(x) == low; });
  return Formula{2, -2 * step, std::numeric_limits<int32_t>::max(), high * (1 << (kLongestShift - 1)),
                 kLongestShift - 1};
}

class Rescaling {
 public:
  Rescaling(Graph& graph, const std::vector<bool>& constant, const Node& node)
      : graph_(graph), constant_(constant), node_(node) {}

  Expr visit(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    if (const Expr narrower = narrow_wide_scaling(expr); narrower.defined()) return done_[expr] = narrower;
    if (std::optional<Scaling> scaling = match(expr)) {
      scaling->x = visit(scaling->x);
      if (const Expr simpler = simplify(*scaling); simpler.defined()) return done_[expr] = simpler;
    }
    std::vector<Expr> args = expr.args();
    for (Expr& arg : args) arg = visit(arg);
    return done_[expr] = with_args(expr, std::move(args));
  }

 private:
  bool is_constant(const Expr& expr) const {
    const Indices axes = node_.axes();
    const auto is_fixed_axis = [&](const Expr& variable) {
      return std::ranges::count(axes, variable) > 0 && !variable.extent().defined();
    };
    const auto is_safe = [&](const Expr& read) {
      return in_bounds(read.args(), graph_[tensor_of(read)].shape).is(1);
    };
    return reads_only_constants(constant_, expr) &&
           std::ranges::all_of(find_all(Op::Var, {expr}), is_fixed_axis) &&
           std::ranges::all_of(find_all(Op::Read, {expr}), is_safe);
  }

  std::optional<Scaling> match(Expr expr) const {
    Scaling scaling;
    // Takes off an operation whose second operand is a constant, and returns that.
    const auto peel = [&](Op op, bool literal) {
      if (expr.op() != op || !(literal ? expr.arg(1).is_const() : is_constant(expr.arg(1)))) return Expr();
      return std::exchange(expr, expr.arg(0)).arg(1);
    };
    if (expr.type() != Type(DType::I32)) return {};
    if (const Expr high = peel(Op::Min, true); high.defined()) scaling.clamp.max = high.attribute();
    if (const Expr low = peel(Op::Max, true); low.defined()) scaling.clamp.min = low.attribute();
    if (const Expr zero = peel(Op::Add, true); zero.defined()) scaling.zero_point = zero.attribute();
    scaling.right = peel(Op::RoundingShift, false);
    scaling.multiplier = peel(Op::DoublingHighMul, false);
    if (!scaling.multiplier.defined() || scaling.clamp.min > scaling.clamp.max) return {};
    if (!scaling.right.defined()) scaling.right = int32(0);
    if (const Expr left = peel(Op::Shl, false); left.defined()) scaling.left = left;
    for (bool more = true; more;) {
      const Expr added = peel(Op::Add, false);
      const Expr taken = peel(Op::Sub, false);
      if (added.defined()) scaling.bias = scaling.bias + added;
      if (taken.defined()) scaling.bias = scaling.bias - taken;
      more = added.defined() || taken.defined();
    }
    scaling.x = expr;
    return scaling;
  }

  /// 16-bit layers round once, in 64 bits: (((sum + bias) * m >> s) + 1) >> 1, where m has 15 bits.
  Expr narrow_wide_scaling(const Expr& expr) const {
    Expr x = expr;
    std::vector<Expr> constants;
    for (const Op op : {Op::Shr, Op::Add, Op::Shr, Op::Mul}) {
      if (x.op() != op || x.dtype() != DType::I64 || !is_constant(x.arg(1))) return {};
      constants.push_back(std::exchange(x, x.arg(0)).arg(1));
    }
    Expr bias = int_const(DType::I64, 0);
    if (x.op() == Op::Add && is_constant(x.arg(1))) bias = std::exchange(x, x.arg(0)).arg(1);
    if (!constants[0].is(1) || !constants[1].is(1) || x.op() != Op::Cast || x.arg(0).dtype() != DType::I32)
      return {};
    const auto range = [&](const Expr& constant) {
      return range_of_constant(graph_, tensor_of(materialize(graph_, constant, node_)));
    };
    const Expr& shift = constants[2];
    const Expr& multiplier = constants[3];
    const Interval sums = with_ranges(x.arg(0), true).bounds();
    const Interval biases = range(bias);
    if (!Interval{15, 31}.contains(range(shift)) || !Interval{0, INT16_MAX}.contains(range(multiplier)) ||
        !range_of(DType::I32).contains(biases) ||
        !range_of(DType::I32).contains({sums.min + biases.min, sums.max + biases.max})) {
      return {};
    }
    const auto stored = [&](const Expr& constant) {
      return constant.is_const() ? cast(DType::I32, constant)
                                 : materialize(graph_, cast(DType::I32, constant), node_);
    };
    return cast(DType::I64,
                apply(Op::RoundingHighMul, {x.arg(0) + stored(bias), stored(multiplier << (31 - shift))}));
  }

  /// `exact` looks at the weights, and not only at their type.
  Interval range_of_sums(bool exact) const {
    if (!node_.reduces() || node_.reducer != Op::Add) return {};
    const auto magnitude = [](const Expr& x) {
      return std::max(-std::max(x.bounds().min, -kLargestOperand), std::min(x.bounds().max, kLargestOperand));
    };
    const int64_t count = std::min(element_count(node_.reduction).bounds().max, kLargestOperand);
    const int64_t weights = node_.weight.defined() ? count * magnitude(node_.weight) : count;
    const bool looks = exact && has_known_weights(constant_, node_) && size_of(node_.term.dtype()) <= 2 &&
                       size_of(node_.weight.dtype()) <= 2;
    const int64_t most =
        looks ? largest_sum(graph_, node_) : std::min(weights, kLargestOperand) * magnitude(node_.term);
    return looks || most < kLargestOperand ? Interval{-most, most} : Interval{};
  }

  Expr with_ranges(const Expr& x, bool exact) const {
    return rewrite(x, [&](const Expr& part) {
      if (part.dtype() != DType::I32) return part;
      if (part == node_.accumulator()) return within(part, range_of_sums(exact));
      const bool is_stored = part.op() == Op::Read && reads_only_constants(constant_, part);
      return is_stored ? within(part, range_of_constant(graph_, tensor_of(part))) : part;
    });
  }

  /// The Read of a tensor with one field of each formula, over the axes along which it varies.
  Expr store(const std::vector<Formula>& formulas, Field field, Indices axes, const Shape& extents) const {
    std::vector<Expr> values;
    values.reserve(formulas.size());
    for (const Formula& formula : formulas) values.push_back(int32(formula[field]));
    const auto [least, greatest] = std::ranges::minmax(values, {}, &Expr::attribute);
    if (least == greatest) return least;
    Expr read = graph_.from_elements(DType::I32, extents, values)(axes);
    int64_t stride = std::ssize(values);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const int64_t extent = extents[axis].attribute();
      stride /= extent;
      const auto repeats = [&](int64_t at) {
        return values[at] == values[at - at / stride % extent * stride];
      };
      if (std::ranges::all_of(std::views::iota(int64_t{0}, std::ssize(values)), repeats))
        read = substitute(read, {{axes[axis], 0}});
    }
    return within(materialize(graph_, read, node_), {least.attribute(), greatest.attribute()});
  }

  Expr simplify(const Scaling& scaling) const {
    // One tensor of all the constants, so that each has the same axes.
    const Expr all =
        materialize(graph_, scaling.bias ^ scaling.left ^ scaling.multiplier ^ scaling.right, node_);
    const Shape extents = graph_[tensor_of(all)].shape;
    const auto values_of = [&](const Expr& constant) {
      return Node{
          .dtype = DType::I32,
          .data = evaluate(graph_, {tensor_of(materialize(graph_, constant, all.args(), extents))}).front()};
    };
    const std::array<Node, 4> values = {values_of(scaling.bias), values_of(scaling.left),
                                        values_of(scaling.multiplier), values_of(scaling.right)};
    const int64_t count = element_count(extents).attribute();
    for (const bool exact : {false, true}) {
      const Interval range = with_ranges(scaling.x, exact).bounds();
      std::vector<Formula> formulas;
      for (int64_t at = 0; at < count; ++at) {
        Scaling one = scaling;
        for (size_t i = 0; Expr * field : {&one.bias, &one.left, &one.multiplier, &one.right})
          *field = constant_element(values[i++], at);
        const std::optional<Formula> formula = find_formula(one, range);
        if (!formula) break;
        formulas.push_back(*formula);
      }
      if (std::ssize(formulas) < count || count == 0) continue;
      const auto field = [&](Field name) { return store(formulas, name, all.args(), extents); };
      const Expr doubled = within(scaling.x, range) * field(Factor) + field(Bias);
      Expr sum = apply(Op::RoundingHighMul, {doubled, field(Multiplier)}) + field(Offset);
      if (scaling.rounds_negatives()) sum = sum + (doubled >> 31);
      const Interval type = range_of(DType::I32);
      return clamp(sum >> field(Shift), std::max(scaling.clamp.min, type.min),
                   std::min(scaling.clamp.max, type.max));
    }
    return {};
  }

  Graph& graph_;
  const std::vector<bool>& constant_;
  const Node& node_;
  Bindings done_;
};

}  // namespace

void simplify_rescaling(Graph& graph) {
  const std::vector<bool> constant = find_constants(graph);
  const auto scales = [](const Expr& part) {
    return part.op() == Op::DoublingHighMul || part.op() == Op::Shr;
  };
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed() || std::ranges::none_of(subexpressions({node.value}), scales))
      continue;
    graph.work_for(node);
    node.value = Rescaling(graph, constant, node).visit(node.value);
  }
}

}  // namespace ingot::passes
