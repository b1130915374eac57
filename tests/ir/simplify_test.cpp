#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"
#include "ir/shape.h"

namespace ingot::ir {
namespace {

/// An Expr beside its value at one point, which is worked out with no help from the simplifier.
struct Sample {
  Expr expr;
  int64_t value;
};

class RandomIndices {
 public:
  explicit RandomIndices(unsigned seed) : random_(seed) {
    const Sample n{symbol("n", {1, 9}), between(1, 9)};
    leaves_ = {n,
               {counter("i", n.expr), between(0, n.value - 1)},
               {counter("j", 4), between(0, 3)},
               {counter("k", 24), between(0, 23)},
               {variable("v", DType::Index, {-7, 7}), between(-7, 7)}};
  }

  Sample generate(int depth) {
    if (depth == 0) return between(0, 3) == 0 ? constant(-8, 12) : leaves_[between(0, 4)];
    const Sample a = generate(depth - 1);
    const Sample b = generate(static_cast<int>(between(0, depth - 1)));
    const Sample d = between(0, 3) == 0 ? leaves_[0] : constant(1, 8);
    const int64_t quotient = floor_divide(a.value, d.value);
    switch (between(0, 8)) {
      case 0: return {a.expr - b.expr, a.value - b.value};
      case 1: return {a.expr * b.expr, a.value * b.value};
      case 2: return {a.expr / d.expr, quotient};
      case 3: return {a.expr % d.expr, a.value - quotient * d.value};
      case 4: return {min(a.expr, b.expr), std::min(a.value, b.value)};
      case 5: return {select(a.expr < b.expr, d.expr, b.expr), a.value < b.value ? d.value : b.value};
      case 6: return {select(equal(a.expr, b.expr), d.expr, a.expr), a.value == b.value ? d.value : a.value};
      default: return {a.expr * d.expr + b.expr, a.value * d.value + b.value};
    }
  }

  Bindings point() const {
    Bindings bindings;
    for (const Sample& leaf : leaves_) bindings[leaf.expr] = leaf.value;
    return bindings;
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  Sample constant(int64_t low, int64_t high) {
    const int64_t value = between(low, high);
    return {value, value};
  }

  std::mt19937 random_;
  std::vector<Sample> leaves_;
};

TEST(Simplify, KeepsTheValueAndBoundsOfRandomIndices) {
  for (unsigned seed = 0; seed < 10000; ++seed) {
    RandomIndices random(seed);
    const auto [expr, value] = random.generate(4);
    ASSERT_EQ(substitute(expr, random.point()).as_int(), value) << seed << ": " << to_string(expr);
    ASSERT_TRUE(expr.bounds().contains({value, value})) << seed << ": " << to_string(expr);
  }
}

TEST(Simplify, FlatteningUndoesUnflattening) {
  const Expr n = symbol("n");
  for (const Shape& shape :
       {Shape{2, 3, 5, 7}, Shape{1, 12, 1, 32}, Shape{symbol("m"), n, 12, 32}, Shape{3, n + 1, 4}}) {
    const Expr position = counter("p", element_count(shape));
    EXPECT_EQ(to_string(flatten(unflatten(position, shape), shape)), "p") << to_string(shape);
    Indices axes;
    for (const Expr& extent : shape) axes.push_back(counter("i" + std::to_string(axes.size()), extent));
    EXPECT_EQ(to_string(unflatten(flatten(axes, shape), shape)), to_string(axes));
  }
}

TEST(Simplify, ReshapeLeavesUntouchedAxesPlain) {
  const Expr y = variable("y", DType::Index, {-1, 7});  // as under padding
  const Indices found = reshape_indices({0, counter("c", 12), y}, {1, 12, 7}, {3, 4, 7, 1});
  EXPECT_EQ(to_string(found), "[c / 4, c % 4, y, 0]");
}

TEST(Simplify, FindsStrides) {
  const Expr i = counter("i", 8);
  const Expr j = counter("j", 8);
  EXPECT_EQ(stride_of(i * symbol("n") + j / 2, i), symbol("n"));
  EXPECT_EQ(stride_of(i * 3 + j / 2, j), std::nullopt);
}

TEST(Semantics, IntegersWrapAndDivideTotally) {
  EXPECT_EQ((int_const(DType::I8, 127) + 1).as_int(), -128);
  EXPECT_EQ((int_const(DType::I32, -7) / 2).as_int(), -3);
  EXPECT_EQ((Expr(-7) / 2).as_int(), -4);
  EXPECT_EQ((int_const(DType::I32, 7) / 0).as_int(), 0);
  EXPECT_EQ(lowest(DType::I64) / -1, lowest(DType::I64));
  EXPECT_EQ(rounding_shift(int_const(DType::I32, -6), 2).as_int(), -2);
  EXPECT_EQ(doubling_high_mul(lowest(DType::I32), lowest(DType::I32)), highest(DType::I32));
}

TEST(Semantics, FloatCastsSaturateAndRound) {
  EXPECT_EQ(cast(DType::U8, 300.5).as_int(), 255);
  EXPECT_EQ(cast(DType::I32, std::nan("")).as_int(), 0);
  EXPECT_EQ(cast(DType::F16, 65519.0).as_float(), 65504.0);
  EXPECT_EQ(cast(DType::F16, 65520.0), highest(DType::F16));
  EXPECT_EQ(bitcast(DType::U16, cast(DType::F16, 0x1p-24)).as_int(), 1);
  EXPECT_EQ(bitcast(DType::U16, cast(DType::BF16, -1.0)).as_int(), 0xBF80);
}

TEST(Semantics, MinAndMaxGiveNaN) {
  EXPECT_TRUE(std::isnan(max(std::nan(""), 1.0).as_float().value_or(0)));
  EXPECT_TRUE(std::isnan(min(1.0, std::nan("")).as_float().value_or(0)));
}

}  // namespace
}  // namespace ingot::ir
