#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "emit/math_bits.h"
#include "emit/samples.h"
#include "ir/rewrite.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

constexpr int kCount = 40001;

std::vector<double> special_values() {
  std::vector<double> values = {kNan};
  for (const double x :
       {0.0, 5e-324, 1e-310, 1e-300, 1.5e-45, 1e-40,  1.2e-38, 1e-20, 0.5,      1.0,      2.0,
        2.5, 3.0,    88.72,  88.73,  709.78,  709.79, 1e10,    3e38,  1.79e308, kInfinity}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

class MathTest : public testing::TestWithParam<std::tuple<DType, bool>> {
 protected:
  static DType dtype() { return std::get<0>(GetParam()); }
  static bool single() { return dtype() == DType::F32; }
  static target::Target target() { return std::get<1>(GetParam()) ? modern_target() : bare_target(); }
  static Samples samples(const std::vector<double>& values) { return samples_of(dtype(), values); }

  static std::vector<double> results(Op op, const std::vector<Samples>& inputs) {
    return doubles_of(evaluate_on(inputs, legalized(formula_of(op), target())));
  }

  /// Zeros, infinities and NaN must be exact. `bound` is the relative error of float32.
  static void expect_close(Op op, const std::vector<Samples>& inputs, double bound) {
    const std::vector<double> expected = doubles_of(evaluate_on(inputs, formula_of(op)));
    const std::vector<double> actual = results(op, inputs);
    const double least_normal = single() ? 0x1p-126 : 0x1p-1022;
    const bool may_flush = op == Op::Exp || op == Op::Sigmoid || (op == Op::Pow && !single());
    const double tolerance = single() ? bound : op == Op::Sqrt ? 0x1p-52 : 1e-14;
    for (size_t i = 0; i < expected.size(); ++i) {
      const double size = std::abs(expected[i]);
      bool right = std::abs(actual[i] - expected[i]) <= tolerance * std::max(size, least_normal);
      if (size == 0 || size == kInfinity) right = actual[i] == expected[i];
      if (may_flush && size < 4 * least_normal && actual[i] == 0) right = true;
      right = std::isnan(size) ? std::isnan(actual[i])
                               : right && std::signbit(actual[i]) == std::signbit(expected[i]);
      if (!right) {
        FAIL() << name_of(op) << " of " << doubles_of(inputs.front())[i] << " (last operand "
               << doubles_of(inputs.back())[i] << ") is " << actual[i] << ", off by "
               << actual[i] - expected[i];
      }
    }
  }

  static void expect_close_everywhere(Op op, double first, double last, double bound) {
    expect_close(op, {samples(sweep(first, last, kCount))}, bound);
    expect_close(op, {samples(sweep(-2, 2, kCount))}, bound);
    expect_close(op, {samples(special_values())}, bound);
    expect_close(op, {random_bits(dtype(), kCount)}, bound);
  }

  static void expect_at_most_one(Op op, const Samples& inputs) {
    const std::vector<double> x = doubles_of(inputs);
    const std::vector<double> y = results(op, {inputs});
    for (size_t i = 0; i < x.size(); ++i) {
      if (std::isfinite(x[i]) && !(std::abs(y[i]) <= 1)) FAIL() << name_of(op) << " of " << x[i];
    }
  }

  /// Sweeps every float32 in the stretch where rounding could carry the curve past 1.
  static void expect_saturation(Op op, float first, float last) {
    std::vector<double> values;
    const int step = single() ? 1 : 101;
    for (auto bits = std::bit_cast<int32_t>(first); bits < std::bit_cast<int32_t>(last); bits += step) {
      values.push_back(std::bit_cast<float>(bits));
    }
    expect_at_most_one(op, samples(values));
    EXPECT_EQ(results(op, {samples({20, 1e30, kInfinity, -20, -kInfinity})}),
              (std::vector<double>{1, 1, 1, -1, -1}));
  }
};

TEST_P(MathTest, Exp) {
  const double reach = single() ? 110 : 750;
  expect_close_everywhere(Op::Exp, -reach, reach, 3e-7);
  EXPECT_EQ(results(Op::Exp, {samples({0})}).front(), 1);
}

TEST_P(MathTest, Log) { expect_close_everywhere(Op::Log, 0, 100, 3e-7); }

TEST_P(MathTest, Sigmoid) {
  expect_close_everywhere(Op::Sigmoid, single() ? -110 : -750, 40, 1e-6);
  expect_at_most_one(Op::Sigmoid, samples(sweep(10, 40, kCount)));
  EXPECT_EQ(results(Op::Sigmoid, {samples({0, 40, kInfinity})}), (std::vector<double>{0.5, 1, 1}));
}

TEST_P(MathTest, Tanh) {
  expect_close_everywhere(Op::Tanh, -21, 21, 1e-6);
  expect_saturation(Op::Tanh, 7.3F, 7.7F);
}

TEST_P(MathTest, Erf) {
  expect_close_everywhere(Op::Erf, -7, 7, 1e-6);
  expect_saturation(Op::Erf, 3.45F, 3.6F);
}

TEST_P(MathTest, ErfPlusOneKeepsItsTail) {
  std::vector<double> inputs = sweep(-7, 7, kCount);
  inputs.insert(inputs.end(), {-kInfinity, -1e30, 1e30, kInfinity});
  const auto formula = [](const std::vector<Expr>& x) { return erf(x[0]) + 1; };
  const std::vector<double> actual = doubles_of(evaluate_on({samples(inputs)}, legalized(formula, target())));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double expected = std::erfc(-inputs[i]);
    ASSERT_NEAR(actual[i], expected, std::min(2e-6, 3e-4 * expected + 3e-9)) << inputs[i];
  }
}

TEST_P(MathTest, SinAndCos) {
  for (const Op op : {Op::Sin, Op::Cos}) {
    expect_close(op, {samples(sweep(-7, 7, kCount))}, 3e-7);
    expect_close(op, {samples(sweep(-1e5, 1e5, kCount))}, 3e-7);
    // The zeros, where the reduction loses the most digits.
    expect_close(op, {samples(sweep(0, 32000 * std::numbers::pi, 64001))}, 3e-7);
    expect_close(op, {samples({0.0, -0.0, 1e-40, -1e-20, 1e-310, kInfinity, -kInfinity, kNan})}, 3e-7);
    expect_at_most_one(op, random_bits(dtype(), kCount));
    expect_at_most_one(op, samples(special_values()));
  }
  EXPECT_EQ(results(Op::Cos, {samples({0})}).front(), 1);
}

TEST_P(MathTest, Pow) {
  const auto check = [](const std::vector<double>& bases, const std::vector<double>& exponents,
                        double bound) {
    const auto [x, y] = all_pairs(bases, exponents);
    expect_close(Op::Pow, {samples(x), samples(y)}, bound);
  };
  check(special_values(), special_values(), 0x1p-23);
  check(sweep(0.01, 30, 200), sweep(-220, 220, 200), 0x1p-23);
  check(sweep(0.7, 1.42, 200), sweep(-2000, 2000, 200), 0x1p-23);
  expect_close(Op::Pow, {random_bits(dtype(), kCount), samples(sweep(-2, 2, kCount))}, 0x1p-23);
  check(sweep(-100, 100, 201), sweep(-12, 12, 25), 0);
  // Odd squares from here on lie halfway between two float32s.
  check(sweep(4097, 5096, 1000), {2}, 0);
}

TEST_P(MathTest, Sqrt) {
  expect_close_everywhere(Op::Sqrt, 0, 100, 0x1p-23);
  const std::vector<double> roots = sweep(0, 4096, 4097);
  const Samples squares = evaluate_on({samples(roots)}, [](const Operands& x) { return x[0] * x[0]; });
  EXPECT_EQ(results(Op::Sqrt, {squares}), roots);
}

INSTANTIATE_TEST_SUITE_P(, MathTest,
                         testing::Combine(testing::Values(DType::F32, DType::F64), testing::Bool()),
                         [](const auto& info) {
                           return std::string(name_of(std::get<0>(info.param))) +
                                  (std::get<1>(info.param) ? "_fused" : "_unfused");
                         });

int instructions_in(const Expr& expr) {
  return std::ranges::count_if(ir::subexpressions({legalize(expr, modern_target())}),
                               [](const Expr& part) { return cost_of(part.op()) > 0; });
}

TEST(MathCostTest, ActivationsAreShort) {
  const Expr x = variable("x", ir::Type(DType::F32, 16));
  EXPECT_EQ(instructions_in(exp(x)), 13);
  EXPECT_EQ(instructions_in(sigmoid(x)), 11);
  EXPECT_EQ(instructions_in(tanh(x)), 12);
  EXPECT_EQ(instructions_in(erf(x)), 14);
}

TEST(MathCostTest, GeluDividesOnce) {
  const Expr x = variable("x", DType::F32);
  EXPECT_EQ(find_all(Op::Div, {legalize(erf(x / std::numbers::sqrt2), modern_target())}).size(), 1);
}

}  // namespace
}  // namespace ingot::emit
