#include "ops/scalar.h"

#include <cmath>

#include "ops/elementwise.h"
#include "ops/tensors.h"

namespace ingot::ops {
namespace {

/// From tiny to huge, of both signs, with zero, the infinities and NaN.
Floats samples() {
  Floats values = {0, 1, -1, 0.999F, -0.999F, 89, INFINITY, -INFINITY, NAN};
  for (int step = -120; step < 120; ++step) {
    const float size = std::pow(1.37F, static_cast<float>(step));
    values.insert(values.end(), {size, -size});
  }
  return values;
}

void expect_agreement(const char* name, const Unary& ours, double (*reference)(double)) {
  ir::Graph graph;
  const Floats inputs = samples();
  const Floats results = values_of(map(floats(graph, {inputs.size()}, inputs), ours));
  for (size_t k = 0; k < inputs.size(); ++k) {
    const auto expected = static_cast<float>(reference(inputs[k]));
    const float tolerance = std::isfinite(expected) ? 2e-6F * std::abs(expected) + 1e-37F : 0;
    EXPECT_THAT(results[k], testing::NanSensitiveFloatNear(expected, tolerance))
        << name << " of " << inputs[k];
  }
}

TEST(Scalar, AgreesWithTheCLibrary) {
  expect_agreement("log1p", log1p, std::log1p);
  expect_agreement("expm1", expm1, std::expm1);
  expect_agreement("asin", asin, std::asin);
  expect_agreement("acos", acos, std::acos);
  expect_agreement("atan", atan, std::atan);
  expect_agreement("sinh", sinh, std::sinh);
  expect_agreement("cosh", cosh, std::cosh);
  expect_agreement("asinh", asinh, std::asinh);
  expect_agreement("acosh", acosh, std::acosh);
  expect_agreement("atanh", atanh, std::atanh);
  expect_agreement("softplus", softplus, [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); });
  expect_agreement("mish", mish, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); });
}

TEST(Scalar, SmallPowersAreMultiplications) {
  const Expr x = ir::variable("x", DType::F32);
  EXPECT_EQ(power(x, 2.0), x * x);
  EXPECT_EQ(power(x, -0.5), 1 / sqrt(x));
  EXPECT_EQ(power(x, 2.5).op(), ir::Op::Pow);
}

TEST(Scalar, IntegerPowersAreExact) {
  const auto power_of = [](int64_t base, int64_t exponent) {
    return power(ir::int_const(DType::I64, base), ir::int_const(DType::I64, exponent)).as_int();
  };
  EXPECT_EQ(power_of(3, 39), 4052555153018976267);
  EXPECT_EQ(power_of(-1, 1001), -1);
  EXPECT_EQ(power_of(2, -1), 0);
}

}  // namespace
}  // namespace ingot::ops
