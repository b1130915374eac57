#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/resize.h"
#include "ops/tensors.h"
#include "ops/window.h"

namespace ingot::ops {
namespace {

int count_of(ir::NodeKind kind, const Tensor& result) {
  const ir::Graph& graph = result.graph();
  return std::ranges::count(graph.order({result.id()}), kind,
                            [&](ir::TensorId id) { return graph[id].kind; });
}

TEST(Convolution, IsOneContractWhateverItsGroups) {
  for (const int groups : {1, 2, 4}) {
    ir::Graph graph;
    const WindowAxis axis{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 1};
    const Tensor y = convolution(counting(graph, {1, 7, 8, 4}), counting(graph, {4, 3, 3, 4 / groups}),
                                 {axis, axis}, groups);
    EXPECT_EQ(y.shape(), (Shape{1, 4, 4, 4}));
    EXPECT_EQ(count_of(ir::NodeKind::Contract, y), 1);
    EXPECT_EQ(count_of(ir::NodeKind::Compute, y), 0);
  }
}

RC_GTEST_PROP(TransposedConvolution, ScattersEachInputThroughTheWindow, ()) {
  const auto pick = [](int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); };
  const int length = pick(1, 4);
  const int groups = pick(1, 2);
  const int inputs = pick(1, 2);
  const int outputs = pick(1, 2);
  const int before = pick(0, 3);
  const int after = pick(-2, 2);
  const WindowAxis axis{pick(1, 4), pick(1, 3), pick(1, 3), before, after};
  const int64_t size = (length - 1) * axis.stride + axis.span() - before - after;
  RC_PRE(size > 0);

  Floats expected(size * groups * outputs);
  for (int element = 0; element < length * groups * inputs; ++element) {
    const int channel = element % (groups * inputs);
    for (int tap = 0; tap < axis.size; ++tap) {
      const int64_t place = element / (groups * inputs) * axis.stride + tap * axis.dilation - before;
      for (int k = 0; k < outputs && place >= 0 && place < size; ++k) {
        expected[(place * groups + channel / inputs) * outputs + k] +=
            static_cast<float>(element * ((channel * axis.size + tap) * outputs + k));
      }
    }
  }
  ir::Graph graph;
  const Tensor x = counting(graph, {1, length, groups * inputs});
  const Tensor weights = counting(graph, {groups * inputs, axis.size, outputs});
  RC_ASSERT(values_of(transposed_convolution(x, weights, {axis}, groups)) == expected);
}

TEST(Pool, AnOverhangIsNeverCounted) {
  ir::Graph graph;
  const Tensor x = floats(graph, {1, 4, 1}, {3, 6, 9, 12});
  const Window window = {{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 1, .round_up = true}};
  EXPECT_THAT(values_of(average_pool(x, window, true)), is_close_to({3, 9, 6}));
  EXPECT_THAT(values_of(average_pool(x, window, false)), is_close_to({4.5, 9, 12}));
}

TEST(Pool, PaddingNeverWinsAMaximum) {
  ir::Graph graph;
  const Tensor x = floats(graph, {1, 2, 1}, {-3, -5});
  EXPECT_EQ(values_of(pool(x, ir::Op::Max, {{.size = 2, .pad_before = 1, .pad_after = 1}})),
            (Floats{-3, -3, -5}));
}

TEST(Einsum, AgreesWithMatmul) {
  ir::Graph graph;
  const Tensor a = counting(graph, {2, 1, 2, 3});
  const Tensor b = counting(graph, {4, 3, 2});
  const Tensor c = counting(graph, {2});
  EXPECT_EQ(values_of(einsum("...ij,...jk", {a, b})), values_of(matmul(a, b)));
  EXPECT_EQ(values_of(einsum("...ij, ...jk, k -> ...i", {a, b, c})), values_of(matmul(matmul(a, b), c)));
  EXPECT_THAT([&] { einsum("i->j", {c}); }, is_refused_with("label"));
}

TEST(Normalization, SurvivesLargeValues) {
  ir::Graph graph;
  const Tensor x = floats(graph, {2}, {100'000, 100'002});
  EXPECT_THAT(values_of(standardize(x, {0}, 0).result), is_close_to({-1, 1}));
  EXPECT_THAT(values_of(softmax(x, {0})), is_close_to({0.1192029, 0.8807971}));
}

TEST(Resize, ScalesAreTheFractionsThatWereMeant) {
  for (int denominator = 1; denominator < 60; ++denominator) {
    for (int numerator = 1; numerator < 200; ++numerator) {
      const Fraction found = to_fraction(static_cast<float>(numerator) / static_cast<float>(denominator));
      ASSERT_EQ(found.numerator * denominator, found.denominator * numerator);
    }
  }
  EXPECT_THAT([] { to_fraction(0); }, is_refused_with("scale"));
}

TEST(Resize, TiesRoundAsAsked) {
  ir::Graph graph;
  const Tensor x = counting(graph, {6});
  const auto halved = [&](Rounding rounding) {
    return values_of(resize(x, 0, 3, {1, 2}, {.coordinates = Coordinates::HalfPixel, .rounding = rounding}));
  };
  EXPECT_EQ(halved(Rounding::HalfDown), (Floats{0, 2, 4}));
  EXPECT_EQ(halved(Rounding::HalfUp), (Floats{1, 3, 5}));
}

TEST(Resize, DoublingIsAPlainView) {
  ir::Graph graph;
  const Tensor x = counting(graph, {6});
  for (const Resampling& how :
       {Resampling{}, {.coordinates = Coordinates::HalfPixel, .rounding = Rounding::HalfDown}}) {
    const ir::Node& node = resize(x, 0, 12, {2, 1}, how).node();
    EXPECT_EQ(to_string(node.value), to_string(x({node.axes()[0] / 2})));
  }
}

}  // namespace
}  // namespace ingot::ops
