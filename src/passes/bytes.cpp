// A function of one byte or of two has few enough arguments to try them all. So it can be replaced by
// whatever gives the same results: (a * m + b * n + offset) >> shift if some such constants do, and else, for
// one byte, a table. The factors are sought next to the slopes that the function would have without its
// roundings.
#include <algorithm>
#include <array>
#include <cmath>

#include "ir/evaluate.h"
#include "ir/rewrite.h"
#include "ops/quantized.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

constexpr int64_t kValues = 256;

/// Operands, each with how much the function grows with it.
using Slopes = std::vector<std::pair<Expr, double>>;

bool is_byte(const Expr& x) { return x.dtype() == DType::I32 && x.bounds().max - x.bounds().min < kValues; }

bool add_slopes(const Expr& x, double factor, Slopes& slopes) {
  if (x.is_const()) return true;
  const std::optional<int64_t> constant = x.args().size() == 2 ? x.arg(1).as_int() : std::nullopt;
  const auto scaled = [&](double by) { return constant && add_slopes(x.arg(0), factor * by, slopes); };
  const auto number = static_cast<double>(constant.value_or(0));
  switch (x.op()) {
    case Op::Add:
    case Op::Sub:
      return add_slopes(x.arg(0), factor, slopes) &&
             add_slopes(x.arg(1), x.op() == Op::Add ? factor : -factor, slopes);
    case Op::Mul: return scaled(number);
    case Op::Shl: return scaled(std::exp2(number));
    case Op::RoundingShift: return scaled(std::exp2(-number));
    case Op::DoublingHighMul: return scaled(number * 0x1p-31);
    default: slopes.emplace_back(x, factor); return is_byte(x) && slopes.size() <= 2;
  }
}

/// The function's values, with the last operand changing fastest.
std::vector<int32_t> values_of(Graph& graph, const Expr& function, const std::vector<Expr>& operands) {
  const Tensor all = graph.compute(Shape(operands.size(), kValues), [&](const Indices& i) {
    Bindings bindings;
    for (size_t k = 0; k < i.size(); ++k) {
      const Interval range = operands[k].bounds();
      bindings[operands[k]] = cast(operands[k].dtype(), min(i[k] + range.min, range.max));
    }
    return cast(DType::I32, substitute(function, std::move(bindings)));
  });
  const Bytes bytes = evaluate_node(graph, all.node());
  const auto* first = reinterpret_cast<const int32_t*>(bytes.data());
  return {first, first + bytes.size() / sizeof(int32_t)};
}

class AffineFit {
 public:
  /// `values` are clamped to `limits`.
  AffineFit(Slopes slopes, std::vector<int32_t> values, const Interval& limits)
      : slopes_(std::move(slopes)), values_(std::move(values)), limits_(limits) {}

  Expr find() const {
    double reach =
        1 + std::max(std::abs(static_cast<double>(limits_.min)), std::abs(static_cast<double>(limits_.max)));
    for (const auto& [operand, slope] : slopes_) reach += std::abs(slope) * 2 * kValues;
    const int shift = 30 - std::ilogb(reach);
    if (shift < 1) return {};
    const int64_t last = std::llround(std::ldexp(slopes_.back().second, shift));
    const int64_t first = slopes_.size() == 1 ? 0 : std::llround(std::ldexp(slopes_.front().second, shift));
    for (const int first_change : {0, 1, -1, 2, -2}) {
      for (const int last_change : {0, 1, -1, 2, -2}) {
        if (first_change != 0 && slopes_.size() == 1) return {};
        const std::array factors = {first + first_change, last + last_change};
        const std::optional<int64_t> offset = find_offset(factors, shift);
        if (!offset) continue;
        Expr sum = slopes_.back().first * factors[1] + *offset;
        if (slopes_.size() > 1) sum = slopes_.front().first * factors[0] + sum;
        const bool wraps =
            sum.bounds() == range_of(DType::I32) || !range_of(DType::I32).contains({*offset, *offset});
        return wraps ? Expr() : clamp(sum >> shift, limits_.min, limits_.max);
      }
    }
    return {};
  }

 private:
  std::optional<int64_t> find_offset(const std::array<int64_t, 2>& factors, int shift) const {
    const Interval first = slopes_.front().first.bounds();
    const Interval last = slopes_.back().first.bounds();
    Interval offsets;
    for (int64_t at = 0; at < std::ssize(values_); ++at) {
      const int64_t sum = std::min(first.min + at / kValues, first.max) * factors[0] +
                          std::min(last.min + at % kValues, last.max) * factors[1];
      const int64_t least = values_[at] * (int64_t{1} << shift) - sum;
      if (values_[at] > limits_.min) offsets.min = std::max(offsets.min, least);
      if (values_[at] < limits_.max) offsets.max = std::min(offsets.max, least + (int64_t{1} << shift) - 1);
      if (offsets.min > offsets.max) return {};
    }
    return std::clamp<int64_t>(0, offsets.min, offsets.max);
  }

  Slopes slopes_;
  std::vector<int32_t> values_;
  Interval limits_;
};

Expr fit_sum(Graph& graph, const Expr& expr) {
  if ((expr.op() != Op::Min && expr.op() != Op::Max) || !is_byte(expr)) return expr;
  Expr sum = expr;
  while ((sum.op() == Op::Min || sum.op() == Op::Max) && sum.arg(1).is_const()) sum = sum.arg(0);
  Slopes slopes;
  if (!add_slopes(sum, 1, slopes) || slopes.empty() ||
      (slopes.size() > 1 && slopes[0].first == slopes[1].first))
    return expr;
  std::vector<Expr> operands;
  int cost = cost_of(sum);
  for (const auto& [operand, slope] : slopes) {
    operands.push_back(operand);
    cost -= cost_of(operand);
  }
  if (cost < cost_of(Op::DoublingHighMul)) return expr;
  std::vector<int32_t> values = values_of(graph, expr, operands);
  const Expr fitted = AffineFit(std::move(slopes), std::move(values), expr.bounds()).find();
  return fitted.defined() ? fitted : expr;
}

/// In simple instructions for each vector.
int cost_of_table(const target::Target& target) {
  if (target.vector_bits == 0) return 4;
  return target.has("avx512vbmi") ? 10 : target.is_c ? 16 : 60;
}

Expr tabulate(Graph& graph, const Expr& expr, const target::Target& target) {
  if (expr.args().empty()) return expr;
  const std::vector<Expr> reads = find_all(Op::Read, {expr});
  const bool is_of_a_byte =
      ops::is_8_bit(expr.dtype()) && reads.size() == 1 && ops::is_8_bit(reads[0].dtype()) &&
      find_all(Op::Var, {substitute(expr, {{reads[0], int_const(reads[0].type(), 0)}})}).empty() &&
      find_all(Op::Select, {expr}).empty();
  if (!is_of_a_byte) {
    std::vector<Expr> args = expr.args();
    if (expr.op() != Op::Select && expr.op() != Op::Xor && expr.op() != Op::Cast) return expr;
    for (Expr& arg : args) arg = tabulate(graph, arg, target);
    return with_args(expr, std::move(args));
  }
  if (cost_of(expr) <= cost_of_table(target)) return expr;
  const Expr& key = reads[0];
  return ops::look_up(graph, key, [&](const Expr& value) { return substitute(expr, {{key, value}}); });
}

}  // namespace

void simplify_functions_of_bytes(Graph& graph, const target::Target& target) {
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed() || element_estimate(node.shape) < kValues) continue;
    graph.work_for(node);
    node.value =
        rewrite(tabulate(graph, node.value, target), [&](const Expr& part) { return fit_sum(graph, part); });
  }
}

}  // namespace ingot::passes
