// A Helium register has 4, 8 or 16 lanes. An integer that is narrower than its lane is held extended, in a
// signed register, and only operations that cannot wrap are spelled for it. Bools are predicates.
#include "emit/c/helium.h"

#include <fmt/format.h>

#include <map>

namespace ingot::emit::c {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

using Result = std::optional<Spelling>;

/// How Helium holds a vector.
struct Register {
  char kind = 's';  ///< or 'u' or 'f'
  int bits = 32;
  bool is_extended = false;

  std::string suffix() const { return fmt::format("{}{}", kind, bits); }
  std::string element() const {
    return fmt::format("{}{}", kind == 'f' ? "float" : kind == 'u' ? "uint" : "int", bits);
  }
  std::string type() const { return fmt::format("{}x{}_t", element(), 128 / bits); }
};

std::optional<Register> register_for(ir::Type type, const Prelude& prelude) {
  if (type.lanes != 4 && type.lanes != 8 && type.lanes != 16) return {};
  const int bits = 128 / type.lanes;
  if (type.dtype == DType::Index || type.dtype == DType::Bool) return Register{'s', bits};
  const int own = 8 * size_of(type.dtype);
  if (type.dtype == DType::F32 && own == bits && prelude.target().has("mve.fp")) return Register{'f', bits};
  if (!is_integer(type.dtype) || own > bits) return {};
  return Register{is_unsigned(type.dtype) && own == bits ? 'u' : 's', bits, own < bits};
}

/// The scalar that each lane holds, if they all hold one.
Expr scalar_of(const Expr& vector) {
  if (vector.op() == Op::Broadcast) return vector.arg(0);
  if (!vector.is_const()) return {};
  return is_float(vector.dtype()) ? ir::float_const(vector.dtype(), vector.as_float().value_or(0))
                                  : ir::int_const(vector.dtype(), vector.attribute());
}

/// The register that a load or store of this type uses, and its instruction's name after "vldr" or "vstr".
std::pair<Register, std::string> access_of(DType dtype, Register held) {
  if (is_unsigned(dtype)) held.kind = 'u';
  return {held, size_of(dtype) == 1 ? "bq" : size_of(dtype) == 2 ? "hq" : "wq"};
}

class Helium {
 public:
  Helium(const Expr& expr, Register held, const Prelude& prelude)
      : expr_(expr), held_(held), prelude_(prelude) {}

  Result spell() const {
    if (expr_.dtype() == DType::Bool) return predicate();
    if (expr_.dtype() == DType::Index && !fits(expr_)) return {};
    if (const Expr scalar = scalar_of(expr_); scalar.defined()) return call("vdupq_n", {scalar});
    if (const std::optional<int> bits = saturated_bits(expr_)) {
      return Spelling{fmt::format("vshrq_n_s32(vqshlq_n_s32({{0}}, {0}), {0})", 32 - *bits),
                      {expr_.arg(0).arg(0)}};
    }
    switch (expr_.op()) {
      case Op::Ramp: return Spelling{fmt::format("({})vidupq_n_u{}(0, 1)", held_.type(), held_.bits), {}};
      case Op::Load: return load();
      case Op::Select: return select();
      case Op::Cast:
      case Op::Bitcast: return conversion();
      case Op::Min:
      case Op::Max:
        return held_.kind == 'f' ? float_extreme()
                                 : call(expr_.op() == Op::Min ? "vminq" : "vmaxq", expr_.args());
      case Op::Shl:
      case Op::Shr: return shift();
      default: return arithmetic();
    }
  }

 private:
  /// Positions are 32 bits wide in C.
  bool fits(const Expr& x) const {
    const int64_t limit = int64_t{1} << (held_.bits - 1);
    return (x.dtype() == DType::Index && held_.bits == 32) ||
           ir::Interval{-limit, limit - 1}.contains(x.bounds());
  }

  Spelling call(std::string_view name, std::vector<Expr> operands) const {
    std::string pattern = fmt::format("{}_{}(", name, held_.suffix());
    for (size_t i = 0; i < operands.size(); ++i) pattern += fmt::format("{}{{{}}}", i > 0 ? ", " : "", i);
    return {pattern + ")", std::move(operands)};
  }

  /// With a general register for its second operand, if that will do.
  Spelling call_with_scalar(const std::string& name, const Expr& a, const Expr& b) const {
    const Expr scalar = scalar_of(b);
    return scalar.defined() ? call(name + "_n", {a, scalar}) : call(name, {a, b});
  }

  Result predicate() const {
    if (const Expr scalar = scalar_of(expr_); scalar.defined())
      return Spelling{"(mve_pred16_t)({0} ? 0xffff : 0)", {scalar}};
    const Op op = expr_.op();
    if (op == Op::Not) return Spelling{"vpnot({0})", expr_.args()};
    if (op == Op::And || op == Op::Or || op == Op::Xor)
      return Spelling{fmt::format("(mve_pred16_t)({{0}} {} {{1}})", name_of(op)), expr_.args()};
    if ((op != Op::Eq && op != Op::Lt && op != Op::Le) || expr_.arg(0).dtype() == DType::Bool) return {};
    const std::optional<Register> compared = register_for(expr_.arg(0).type(), prelude_);
    if (!compared) return {};
    const Helium operands(expr_, *compared, prelude_);
    if (op == Op::Eq) return operands.call_with_scalar("vcmpeqq", expr_.arg(0), expr_.arg(1));
    // "Less than" would hold for NaN, and has no unsigned form.
    const char* name = compared->kind == 'u' ? (op == Op::Lt ? "vcmphiq" : "vcmpcsq")
                       : op == Op::Lt        ? "vcmpgtq"
                                             : "vcmpgeq";
    return operands.call_with_scalar(name, expr_.arg(1), expr_.arg(0));
  }

  Result load() const {
    const auto [used, name] = access_of(expr_.dtype(), held_);
    const std::string cast = used.kind == held_.kind ? "" : "(" + held_.type() + ")";
    const Expr& mask = expr_.arg(2);
    const bool gathers = expr_.arg(1).type().is_vector();
    if (gathers && held_.bits != 32) return {};
    Spelling load{cast + "vldr" + name, {gathers ? expr_.arg(0) : offset(expr_.arg(0), expr_.arg(1))}};
    if (gathers) load.pattern += size_of(expr_.dtype()) == 1 ? "_gather_offset" : "_gather_shifted_offset";
    load.pattern += fmt::format("{}_{}({{0}}{}", mask.is(1) ? "" : "_z", used.suffix(),
                                gathers ? ", (uint32x4_t){1}" : "");
    if (gathers) load.operands.push_back(expr_.arg(1));
    if (!mask.is(1)) {
      load.pattern += fmt::format(", {{{}}}", load.operands.size());
      load.operands.push_back(broadcast(mask, expr_.lanes()));
    }
    load.pattern += ")";
    return load;
  }

  Result select() const {
    const std::vector<Expr>& x = expr_.args();
    return x[0].type().is_vector() ? call("vpselq", {x[1], x[2], x[0]}) : Spelling{"({0} ? {1} : {2})", x};
  }

  Result conversion() const {
    const Expr& x = expr_.arg(0);
    const std::optional<Register> from = register_for(x.type(), prelude_);
    if (!from || x.lanes() != expr_.lanes() || x.dtype() == DType::Bool) return {};
    if (expr_.op() == Op::Cast && (from->kind == 'f') != (held_.kind == 'f'))
      return Spelling{fmt::format("vcvtq_{}_{}({{0}})", held_.suffix(), from->suffix()), {x}};
    const std::string same = from->kind == held_.kind ? "{0}" : "(" + held_.type() + "){0}";
    if (!held_.is_extended || range_of(expr_.dtype()).contains(x.bounds())) return Spelling{same, {x}};
    const int own = 8 * size_of(expr_.dtype());
    if (is_unsigned(expr_.dtype()))
      return Spelling{fmt::format("vandq_{0}({1}, vdupq_n_{0}({2}))", held_.suffix(), same, (1 << own) - 1),
                      {x}};
    return Spelling{
        fmt::format("vshrq_n_{0}(vshlq_n_{0}({1}, {2}), {2})", held_.suffix(), same, held_.bits - own), {x}};
  }

  /// Helium's own minimum and maximum drop a NaN.
  Result float_extreme() const {
    const Expr& a = expr_.arg(0);
    const Expr& b = expr_.arg(1);
    const Expr loses = expr_.op() == Op::Min ? b < a : a < b;
    return call("vpselq", {b, a, b.is_const() && equal(b, b).is(1) ? loses : loses | not_equal(b, b)});
  }

  Result shift() const {
    const bool left = expr_.op() == Op::Shl;
    if (left && held_.is_extended) return {};
    const Expr& count = expr_.arg(1);
    const Expr scalar = scalar_of(count);
    if (count.is_const())
      return call(left ? "vshlq_n" : "vshrq_n", {expr_.arg(0), ir::cast(DType::I32, scalar)});
    if (scalar.defined())
      return Spelling{fmt::format("vshlq_r_{}({{0}}, {}(int32_t){{1}})", held_.suffix(), left ? "" : "-"),
                      {expr_.arg(0), scalar}};
    const std::string counts = fmt::format("(int{}x{}_t){{1}}", held_.bits, expr_.lanes());
    return Spelling{fmt::format("vshlq_{}({{0}}, {})", held_.suffix(),
                                left ? counts : fmt::format("vnegq_s{}({})", held_.bits, counts)),
                    expr_.args()};
  }

  Result arithmetic() const {
    static const std::map<Op, std::string> kBitwise = {
        {Op::And, "vandq"}, {Op::Or, "vorrq"}, {Op::Xor, "veorq"}};
    static const std::map<Op, std::string> kWithScalar = {
        {Op::Add, "vaddq"}, {Op::Sub, "vsubq"}, {Op::Mul, "vmulq"}, {Op::DoublingHighMul, "vqrdmulhq"}};
    static const std::map<Op, std::string> kSigned = {
        {Op::Neg, "vnegq"}, {Op::Abs, "vabsq"}, {Op::RoundingHighMul, "vrmulhq"}};
    const Op op = expr_.op();
    std::vector<Expr> x = expr_.args();
    if (kBitwise.contains(op)) return call(kBitwise.at(op), x);
    if (held_.is_extended) return {};
    if (op == Op::Not) return call("vmvnq", x);
    if ((op == Op::Div || op == Op::Rem) &&
        expr_.dtype() != DType::Index)  // which the compiler does lane by lane
      return Spelling{fmt::format("({{0}} {} {{1}})", name_of(op)), x};
    if (kSigned.contains(op) && held_.kind != 'u') return call(kSigned.at(op), x);
    if (op != Op::Fma && !kWithScalar.contains(op)) return {};
    if (op != Op::Sub && scalar_of(x[0]).defined()) std::swap(x[0], x[1]);
    if (op != Op::Fma) return call_with_scalar(kWithScalar.at(op), x[0], x[1]);
    const Expr factor = scalar_of(x[1]);
    return factor.defined() ? call("vfmaq_n", {x[2], x[0], factor}) : call("vfmaq", {x[2], x[0], x[1]});
  }

  const Expr& expr_;
  Register held_;
  const Prelude& prelude_;
};

Result spell_fold(const Expr& fold, const Prelude& prelude) {
  const std::optional<Register> held = register_for(fold.arg(0).type(), prelude);
  const auto op = static_cast<Op>(fold.attribute());
  if (!held || held->is_extended || fold.dtype() == DType::Bool) return {};
  const std::string suffix = held->suffix();
  if (held->kind == 'f') {
    if (op != Op::Add) return {};
    return Spelling{
        "(vgetq_lane_f32({0}, 0) + vgetq_lane_f32({0}, 1) + vgetq_lane_f32({0}, 2) + vgetq_lane_f32({0}, 3))",
        fold.args()};
  }
  if (op == Op::Add)
    return Spelling{fmt::format("({}_t)vaddvq_{}({{0}})", held->element(), suffix), fold.args()};
  if (op != Op::Min && op != Op::Max) return {};
  return Spelling{fmt::format("v{}vq_{}({{1}}, {{0}})", name_of(op), suffix),
                  {fold.arg(0), op == Op::Min ? highest(fold.type()) : lowest(fold.type())}};
}

}  // namespace

std::optional<std::string> helium_type(ir::Type type, const Prelude& prelude) {
  const std::optional<Register> held = register_for(type, prelude);
  if (!held) return {};
  return type.dtype == DType::Bool ? "mve_pred16_t" : held->type();
}

Result spell_helium(const Expr& expr, const Prelude& prelude) {
  if (expr.op() == Op::Fold) return spell_fold(expr, prelude);
  if (expr.op() == Op::Shuffle && expr.type() == ir::Type(DType::I32) && expr.arg(0).lanes() == 4)
    return Spelling{fmt::format("vgetq_lane_s32({{0}}, {})", expr.arg(2).attribute()), {expr.arg(0)}};
  const std::optional<Register> held = register_for(expr.type(), prelude);
  return held ? Helium(expr, *held, prelude).spell() : std::nullopt;
}

Result spell_helium(const ir::Store& store, const Prelude& prelude) {
  Expr value = store.value;
  const DType dtype = value.dtype();
  const Expr pointer = offset(store.pointer, store.index);
  // The store itself cuts off the upper bits.
  if (value.op() == Op::Cast && is_integer(dtype) && is_integer(value.arg(0).dtype()) &&
      size_of(value.arg(0).dtype()) >= size_of(dtype))
    value = value.arg(0);
  const std::optional<Register> held = register_for(value.type(), prelude);
  if (!held || dtype == DType::Bool) return {};
  Register used = access_of(dtype, *held).first;
  if (is_signed(dtype)) used.kind = 's';
  const bool masked = !store.mask.is(1);
  Spelling spelling{
      fmt::format("vstr{}{}_{}({{0}}, {}{{1}}{})", access_of(dtype, *held).second, masked ? "_p" : "",
                  used.suffix(), used.kind == held->kind ? "" : "(" + used.type() + ")",
                  masked ? ", {2}" : ""),
      {pointer, value}};
  if (masked) spelling.operands.push_back(broadcast(store.mask, value.lanes()));
  return spelling;
}

}  // namespace ingot::emit::c
