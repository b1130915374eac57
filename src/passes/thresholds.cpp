// Without an FPU, quantising one float costs hundreds of instructions. But it never decreases, and so it is
// fixed by the 255 floats at which it steps. Those are found here, and searched by integer comparisons.
#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "ir/rewrite.h"
#include "ops/quantized.h"
#include "passes/analysis.h"
#include "passes/passes.h"

namespace ingot::passes {
namespace {

using namespace ir;

constexpr int32_t kInfinityBits = 0x7f800000;
constexpr int64_t kSteps = 256;

/// Turns a float's bits into an int32 with the same order, and back.
Expr ordered(const Expr& bits) { return bits ^ ((bits >> 31) & std::numeric_limits<int32_t>::max()); }

/// The operand with which an Expr never decreases, if it has no other that varies.
Expr rising_operand(const Expr& expr) {
  if (expr.args().empty() || expr.op() == Op::Read) return {};
  const Expr& x = expr.arg(0);
  const double constant = expr.args().back().as_float().value_or(0);
  switch (expr.op()) {
    case Op::Round:
    case Op::SaturatingCast: return x;
    case Op::Cast:
      return expr.dtype() != DType::Bool &&
                     (is_float(x.dtype()) || range_of(expr.dtype()).contains(x.bounds()))
                 ? x
                 : Expr();
    case Op::Mul:
    case Op::Div: return std::isnormal(constant) && constant > 0 ? x : Expr();
    case Op::Min:
    case Op::Max: return expr.arg(1).is_const() ? x : Expr();
    case Op::Add:
      if (expr.arg(1).is_const())
        return is_float(x.dtype()) || expr.bounds() != range_of(x.dtype()) ? x : Expr();
      for (Expr inner = x; !inner.args().empty() && inner.op() != Op::Read;) {
        inner = inner.arg(0);
        if (inner.dtype() == DType::F32 && ops::round_to_steps(inner) == expr) return inner;
      }
      return {};
    default: return {};
  }
}

Expr search_for(Graph& graph, const Expr& quantized) {
  Expr real;
  for (Expr inner = quantized; inner.defined(); inner = rising_operand(inner)) {
    if (inner.dtype() == DType::F32) real = inner;
  }
  if (!real.defined()) return quantized;

  const auto result_at = [&](int64_t key) {
    return substitute(quantized, {{real, bitcast(DType::F32, ordered(ops::int32(key)))}});
  };
  const int64_t least = range_of(quantized.dtype()).min;
  std::vector<Expr> thresholds;
  for (int64_t step = 0; step < kSteps; ++step) {
    const auto is_below = [&](int64_t key) { return result_at(key).attribute() < least + step; };
    const auto keys = std::views::iota(int64_t{-kInfinityBits - 1}, int64_t{kInfinityBits + 1});
    thresholds.emplace_back(keys.front() + (std::ranges::partition_point(keys, is_below) - keys.begin()));
  }
  const Tensor table = graph.from_elements(DType::I32, {kSteps}, thresholds);

  const Expr bits = bitcast(DType::I32, real);
  Expr step = ops::int32(0);
  for (int64_t stride = kSteps / 2; stride > 0; stride /= 2)
    step = select(ordered(bits) < table({cast(DType::Index, step) + stride}), step, step + stride);
  const Expr is_nan = (bits & std::numeric_limits<int32_t>::max()) > kInfinityBits;
  return select(is_nan, result_at(kInfinityBits + 1), cast(quantized.dtype(), step + least));
}

}  // namespace

void quantize_by_thresholds(Graph& graph, const target::Target& target) {
  if (!target.is_c || target.tune_cpu.empty() || target.has("fp")) return;
  const std::vector<bool> constant = find_constants(graph);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed() || !ops::is_8_bit(node.dtype)) continue;
    graph.work_for(node);
    node.value = search_for(graph, node.value);
  }
}

}  // namespace ingot::passes
