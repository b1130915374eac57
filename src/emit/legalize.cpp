#include "emit/legalize.h"

#include <bit>
#include <cmath>

#include "emit/math.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

Expr compute_halves_in_float32(const Expr& expr) {
  const Op op = expr.op();
  const bool moves = op == Op::Select || op == Op::Cast || op == Op::Bitcast;
  const bool computes = op == Op::Fold || (is_lanewise(op) && !moves);
  if (!computes || !is_half(expr.arg(0).dtype())) return expr;
  std::vector<Expr> operands = expr.args();
  for (Expr& operand : operands) operand = cast(DType::F32, operand);
  const ir::Type type = is_half(expr.dtype()) ? expr.type().with(DType::F32) : expr.type();
  return cast(expr.dtype(), make(op, type, std::move(operands), expr.attribute()));
}

/// A division by a constant would cost more than its last bit is worth to an approximate function.
Expr multiply_by_reciprocal(const Expr& x) {
  if (x.op() != Op::Div || !x.arg(1).is_const()) return x;
  const Expr reciprocal = 1.0 / x.arg(1);
  return std::isnormal(static_cast<float>(*reciprocal.as_float())) ? x.arg(0) * reciprocal : x;
}

Expr expand_gelu_factor(const Expr& expr, const Capabilities& has) {
  if (expr.op() != Op::Add || expr.arg(0).op() != Op::Erf || !expr.arg(1).is(1)) return expr;
  return Functions(has.fma).erf_plus_one(multiply_by_reciprocal(expr.arg(0).arg(0)));
}

Expr expand_function(const Expr& expr, const Capabilities& has) {
  const auto argument = [&] { return multiply_by_reciprocal(expr.arg(0)); };
  const Functions functions(has.fma);
  switch (expr.op()) {
    case Op::Exp: return functions.exp(argument());
    case Op::Log: return functions.log(argument());
    case Op::Sigmoid: return functions.sigmoid(argument());
    case Op::Tanh: return functions.tanh(argument());
    case Op::Erf: return functions.erf(argument());
    case Op::Sin: return functions.sin(argument());
    case Op::Cos: return functions.cos(argument());
    case Op::Pow: return functions.pow(expr.arg(0), expr.arg(1));
    default: return expr;
  }
}

Expr expand_cast(DType to, const Expr& x) {
  const Expr source = is_half(x.dtype()) ? half_to_float32(x) : x;
  if (is_half(to)) return to_half(to, source);
  if (!is_float(source.dtype()) || is_float(to)) return cast(to, source);
  if (to == DType::Bool) return not_equal(source, 0);
  return cast(to, float_to_integer(to == DType::Index ? DType::I64 : to, source));
}

/// With a mask, any number of elements is one load.
Expr fill_shuffled_load(const Expr& shuffled) {
  const Expr& span = shuffled.arg(0);
  const auto lanes = static_cast<int>(std::bit_ceil<unsigned>(span.lanes()));
  if (span.op() != Op::Load || span != shuffled.arg(1) || lanes == span.lanes()) return shuffled;
  std::vector<Expr> args = shuffled.args();
  args[0] = args[1] = load(span.arg(0), span.arg(1), lanes, ir::ramp(lanes) < span.lanes());
  return with_args(shuffled, std::move(args));
}

Expr expand_instruction(const Expr& expr, const Capabilities& has) {
  const bool stored_integer = is_integer(expr.dtype()) && expr.dtype() != DType::Index;
  const bool is_x86_vector = expr.dtype() == DType::I32 && expr.lanes() >= 4 &&
                             expr.lanes() <= has.x86_lanes && std::has_single_bit<unsigned>(expr.lanes());
  const std::vector<Expr>& x = expr.args();
  switch (expr.op()) {
    case Op::Fma: return has.fma || has.is_c ? expr : x[0] * x[1] + x[2];
    case Op::Round: return has.rounding ? expr : expand_round(x[0]);
    case Op::Floor: return has.rounding ? expr : expand_floor(x[0]);
    case Op::Ceil: return has.rounding ? expr : -expand_floor(-x[0]);
    case Op::Sqrt: return has.sqrt ? expr : expand_sqrt(x[0]);
    case Op::Cast:
      if (has.bfloat16 && expr.dtype() == DType::BF16 && x[0].dtype() == DType::F32 &&
          expr.type().is_vector())
        return expr;
      return expand_cast(expr.dtype(), x[0]);
    case Op::SaturatingCast: return expand_saturating_cast(expr.dtype(), x[0]);
    case Op::DoublingHighMul:
      return has.is_c && expr.type().is_vector() ? expr : expand_doubling_high_mul(x[0], x[1]);
    case Op::RoundingHighMul:
      if (is_x86_vector) return high_mul_by_pairs(x[0], x[1]);
      return has.is_c ? expr : expand_rounding_high_mul(x[0], x[1]);
    case Op::Mul: return is_x86_vector ? multiply_as_halves(expr) : expr;
    case Op::Shuffle: return has.x86_lanes == 16 ? fill_shuffled_load(expr) : expr;
    case Op::Load:
      if (!has.permutes_bytes || expr.attribute() != ir::kByteTable || x[1].lanes() == 1) return expr;
      return make(Op::Shuffle, expr.type(), {load(x[0], 0, ir::kByteTable), cast(DType::U8, x[1])});
    case Op::RoundingShift: return expand_rounding_shift(x[0], x[1]);
    case Op::Div:
    case Op::Rem: return stored_integer ? safe_division(expr.op(), x[0], x[1]) : expr;
    case Op::Shl:
    case Op::Shr: return stored_integer ? safe_shift(expr.op(), x[0], x[1]) : expr;
    default: return expr;
  }
}

}  // namespace

Capabilities Capabilities::of(const target::Target& target) {
  return {.fma = target.has_fma(),
          .rounding = target.is_aarch64() || target.has("sse4.1"),
          .sqrt = target.is_aarch64() || target.is_x86(),
          .bfloat16 = target.mixes_precision,
          .is_c = target.is_c,
          .x86_lanes = !target.is_x86()         ? 0
                       : target.has("avx512bw") ? 16
                       : target.has("avx2")     ? 8
                                                : 4,
          .permutes_bytes = target.has("avx512vbmi")};
}

Expr legalize(const Expr& expr, const target::Target& target) {
  if (!expr.defined()) return expr;
  const Capabilities has = Capabilities::of(target);
  // Each step may produce what a later one expands; what the last one produces is final.
  Expr result = rewrite(expr, compute_halves_in_float32);
  result = rewrite(result, [&](const Expr& part) { return expand_gelu_factor(part, has); });
  result = rewrite(result, [&](const Expr& part) { return expand_function(part, has); });
  result = rewrite(result, [&](const Expr& part) { return expand_instruction(part, has); });
  return rewrite(result, [](const Expr& part) { return part.op() == Op::Within ? part.arg(0) : part; });
}

void legalize(ir::Function& function, const target::Target& target) {
  for (ir::Block* block : {&function.body, &function.portable})
    transform(*block, [&](const Expr& expr) { return legalize(expr, target); });
}

}  // namespace ingot::emit
