#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "emit/math_bits.h"
#include "emit/samples.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

constexpr std::array kIntegers = {DType::I8, DType::I16, DType::I32, DType::I64,
                                  DType::U8, DType::U16, DType::U32, DType::U64};
constexpr std::array kHalves = {DType::F16, DType::BF16};
constexpr std::array kFloats = {DType::F16, DType::BF16, DType::F32, DType::F64};

/// Whether an emitter for the bare target can spell the node.
bool is_legal(const Expr& expr) {
  const Op op = expr.op();
  if (!is_lanewise(op) && op != Op::Fold) return true;
  if (op == Op::Select || op == Op::Bitcast) return true;
  if (is_half(expr.dtype()) || is_half(expr.arg(0).dtype())) return false;
  return op == Op::Fold || (op < Op::SaturatingCast && op != Op::Fma && (op < Op::Sqrt || op > Op::Round));
}

/// When the machine's own instruction would trap or be undefined.
Expr is_undefined(const Expr& expr) {
  const Op op = expr.op();
  if (!is_integer(expr.dtype()) || expr.dtype() == DType::Index || !is_lanewise(op))
    return ir::bool_const(false);
  const Expr& a = expr.arg(0);
  const Expr& b = expr.args().back();
  const int width = 8 * size_of(expr.dtype());
  const bool has_sign = is_signed(expr.dtype());
  if (op == Op::Div || op == Op::Rem) {
    return equal(b, 0) | (ir::bool_const(has_sign) & equal(b, -1) & equal(a, lowest(a.type())));
  }
  if (op == Op::Shl || op == Op::Shr) return (b < 0) | (b >= width);
  if (op != Op::Cast || !is_float(a.dtype())) return ir::bool_const(false);
  const double end = std::ldexp(1.0, has_sign ? width - 1 : width);
  return ~((a >= (has_sign ? -end : 0)) & (a < end));
}

/// The legalised formula must give the same bits, or NaN for NaN, and do nothing undefined on the way.
void expect_exact(const std::vector<Samples>& inputs, const Formula& formula) {
  const Formula legal = legalized(formula, bare_target());
  std::string text;
  const Samples faults = evaluate_on(inputs, [&](const Operands& x) {
    const Expr expected = formula(x);
    const Expr actual = legal(x);
    text = to_string(expected) + " of " + to_string(x[0].type());
    Expr wrong = not_equal(actual, expected);
    if (is_float(actual.dtype())) {
      const Expr a = cast(DType::F64, actual);
      const Expr b = cast(DType::F64, expected);
      wrong = select(equal(b, b), not_equal(bits_of(a), bits_of(b)), equal(a, a));
    }
    for (const Expr& part : ir::subexpressions({actual})) {
      EXPECT_TRUE(is_legal(part)) << name_of(part.op()) << " remains in " << text;
      wrong = wrong | is_undefined(part);
    }
    return wrong;
  });
  const auto* fault = static_cast<const std::byte*>(std::memchr(faults.data.data(), 1, faults.data.size()));
  if (fault == nullptr) return;
  const size_t at = fault - faults.data.data();
  FAIL() << text << " is wrong for " << doubles_of(inputs.front())[at] << " (last operand "
         << doubles_of(inputs.back())[at] << ")";
}

/// Small numbers, and those around each power of two.
std::vector<int64_t> edge_integers() {
  std::vector<int64_t> values(141);
  std::iota(values.begin(), values.end(), -70);
  for (int bit = 7; bit < 64; ++bit) {
    const uint64_t power = uint64_t{1} << bit;
    for (const uint64_t x : {power - 1, power, power + 1}) {
      values.insert(values.end(), {static_cast<int64_t>(x), static_cast<int64_t>(0 - x)});
    }
  }
  return values;
}

Samples integers(DType dtype, const std::vector<int64_t>& values) {
  return converted(dtype, {DType::I64, Bytes::own(values)});
}

Samples edge_floats(DType dtype) {
  std::vector<double> values = {-0.0, kNan, kInfinity, -kInfinity, 1e-40, -1e-310, 1e300};
  for (const int64_t integer : edge_integers()) {
    const auto x = static_cast<double>(integer);
    values.insert(values.end(), {x, x + 0.5, x + 0.25, x - 0.25, x * (1 - 0x1p-24), x * (1 - 0x1p-53)});
  }
  return samples_of(dtype, values);
}

Samples every_half(DType dtype) {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  return {dtype, Bytes::own(std::move(bits))};
}

Formula cast_to(DType to) {
  return [to](const Operands& x) { return cast(to, x[0]); };
}

void expect_exact_on_pairs(DType dtype, const Formula& formula) {
  const auto [a, b] = all_pairs(edge_integers(), edge_integers());
  expect_exact({integers(dtype, a), integers(dtype, b)}, formula);
  expect_exact({random_bits(dtype, std::ssize(b)), integers(dtype, b)}, formula);
}

TEST(LegalizeTest, RoundsWithoutTheInstructions) {
  for (const DType dtype : kFloats) {
    for (const Op op : {Op::Floor, Op::Ceil, Op::Round}) {
      expect_exact({edge_floats(dtype)}, formula_of(op));
      expect_exact({random_bits(dtype, 20000)}, formula_of(op));
    }
  }
}

TEST(LegalizeTest, KeepsWhatTheTargetHas) {
  const Expr x = variable("x", DType::F32);
  const Expr expr = fma(floor(x), sqrt(x), round(x));
  EXPECT_EQ(legalize(expr, modern_target()), expr);
}

TEST(LegalizeTest, WidensEveryHalf) {
  for (const DType from : kHalves) {
    for (const DType to : kFloats) expect_exact({every_half(from)}, cast_to(to));
  }
}

TEST(LegalizeTest, RoundsToHalvesOnce) {
  for (const DType to : kHalves) {
    const std::vector<double> halves = doubles_of(every_half(to));
    std::vector<double> near_ties;
    for (size_t i = 2; i < halves.size(); ++i) {
      const double tie = halves[i - 1] + (halves[i - 1] - halves[i - 2]) / 2;
      for (const double nudge : {0.0, 0x1p-23, -0x1p-23, 0x1p-50, -0x1p-50})
        near_ties.push_back(tie * (1 + nudge));
    }
    for (const DType from : {DType::F32, DType::F64}) {
      expect_exact({samples_of(from, near_ties)}, cast_to(to));
      expect_exact({edge_floats(from)}, cast_to(to));
      expect_exact({random_bits(from, 20000)}, cast_to(to));
    }
    for (const DType from : kIntegers) expect_exact({random_bits(from, 20000)}, cast_to(to));
    expect_exact({integers(DType::I32, {(1 << 30) + (1 << 22) + 1, 0})}, cast_to(to));
    expect_exact({integers(DType::Bool, {0, 1})}, cast_to(to));
  }
}

TEST(LegalizeTest, ComputesHalvesInFloat32) {
  for (const DType dtype : kHalves) {
    expect_exact({every_half(dtype), random_bits(dtype, 1 << 16)}, [](const Operands& x) {
      return select(x[0] < x[1], x[0] * x[1] + 1.5, max(-x[0], abs(x[1])) / x[0]);
    });
  }
}

TEST(LegalizeTest, CastsOnlyFloatsThatFit) {
  for (const DType from : kFloats) {
    for (const Samples& inputs : {edge_floats(from), random_bits(from, 5000)}) {
      for (const DType to : kIntegers) expect_exact({inputs}, cast_to(to));
      expect_exact({inputs}, cast_to(DType::Bool));
      expect_exact({inputs}, [](const Operands& x) { return cast(DType::I64, cast(DType::Index, x[0])); });
    }
  }
}

TEST(LegalizeTest, Saturates) {
  for (const DType from : kIntegers) {
    for (const DType to : kIntegers) {
      expect_exact({integers(from, edge_integers())},
                   [to](const Operands& x) { return saturating_cast(to, x[0]); });
    }
  }
}

TEST(LegalizeTest, Requantizes) {
  expect_exact_on_pairs(DType::I32, formula_of(Op::DoublingHighMul));
  expect_exact_on_pairs(DType::I32, formula_of(Op::RoundingShift));
  expect_exact_on_pairs(DType::I32, [](const Operands& x) {
    return rounding_shift(min(x[0], (1 << 30) - 1), clamp(x[1], 1, 31));
  });
  for (int bits = -1; bits < 35; ++bits) {
    for (const int most : {1000, std::numeric_limits<int32_t>::max()}) {
      expect_exact({integers(DType::I32, edge_integers())},
                   [=](const Operands& x) { return rounding_shift(min(x[0], most), bits); });
    }
  }
}

TEST(LegalizeTest, DividesAndShiftsSafely) {
  for (const DType dtype : kIntegers) {
    for (const Op op : {Op::Div, Op::Rem, Op::Shl, Op::Shr}) expect_exact_on_pairs(dtype, formula_of(op));
  }
}

TEST(LegalizeTest, AddsNoGuardThatCannotAct) {
  const Expr x = variable("x", DType::I32);
  const Expr small = variable("small", DType::I32, {1, 31});
  const Expr index = variable("i", DType::Index);
  for (const Expr& safe : {x / 7, x % small, x << small, index / ir::symbol("n")}) {
    EXPECT_EQ(legalize(safe, bare_target()), safe);
  }
  EXPECT_TRUE(find_all(Op::Select, {legalize(doubling_high_mul(x, 1 << 30), bare_target())}).empty());
}

TEST(LegalizeTest, ReachesVectorsInNestedStatements) {
  const Expr data = variable("data", ir::Type::pointer_to(DType::F16));
  const Expr i = ir::counter("i", 4);
  const Expr x = load(data, i * 8, 8);
  const Expr counts = rounding_shift(cast(DType::I32, x), 3) / cast(DType::I32, sin(x));
  const Expr value = pow(erf(x), cast(DType::F16, counts)) + fold_lanes(Op::Max, sqrt(log(x)));
  ir::Function function{
      "f", {data}, {ir::For{i, 0, 4, 1, {ir::Store{data, i * 8, value, ir::bool_const(true)}}}}};
  legalize(function, bare_target());
  verify(ir::Program{.kernels = {function}});
  const Expr& stored = std::get<ir::Store>(std::get<ir::For>(function.body[0]).body[0]).value;
  EXPECT_EQ(stored.type(), value.type());
  EXPECT_TRUE(std::ranges::all_of(ir::subexpressions({stored}), is_legal));
}

}  // namespace
}  // namespace ingot::emit
