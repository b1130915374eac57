// The rewrites of convolutions for CPUs happen, and change no more than rounding.
#include <gmock/gmock.h>

#include <random>

#include "ops/tensors.h"
#include "ops/window.h"
#include "passes/passes.h"
#include "target/configuration.h"

namespace ingot::passes {
namespace {

using namespace ir;

class Convolutions : public testing::Test {
 protected:
  ops::Floats noise(const Shape& shape) {
    ops::Floats values(element_count(shape).attribute());
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(-1.0F, 1.0F)(random); });
    return values;
  }

  /// The one Contract that `pass` leaves of a convolution with this input and these weights.
  Node rewritten(void (*pass)(Graph&, const target::Target&), const Shape& image, const Shape& weights,
                 int64_t stride = 1, int64_t groups = 1) {
    Graph graph;
    ops::Window window;
    for (const Expr& extent : {weights[1], weights[2]}) {
      const int64_t size = extent.attribute();
      window.push_back({size, stride, 1, size / 2, size / 2});
    }
    const Tensor x = graph.input("x", DType::F32, image);
    graph.outputs = {
        {"y", ops::convolution(x, ops::floats(graph, weights, noise(weights)), window, groups).id(), {}}};
    const Bytes input = Bytes::own(noise(image));
    const ops::Floats expected = ops::elements_in(run(graph, {input}).front());
    simplify(graph);
    choose_layouts(graph);
    pass(graph, target::configure({.target = "llvm -mcpu=skylake-avx512"}).target);
    verify(graph);
    const float largest = std::ranges::max(expected);
    EXPECT_THAT(ops::elements_in(run(graph, {input}).front()),
                testing::Pointwise(testing::FloatNear(2e-5F * largest), expected));
    const std::vector<TensorId> order = graph.order();
    return graph[*std::ranges::find(order, NodeKind::Contract, [&](TensorId id) { return graph[id].kind; })];
  }

  std::mt19937 random{1};
};

TEST_F(Convolutions, OfOneDimensionTakeWinogradsEightPoints) {
  EXPECT_EQ(rewritten(apply_winograd, {1, 1, 203, 64}, {64, 1, 5, 64}).shape, (Shape{51, 8, 64}));
  EXPECT_EQ(rewritten(apply_winograd, {1, 95, 2, 96}, {96, 3, 1, 96}).reduction, Shape{96});
}

TEST_F(Convolutions, OfFiveByFiveTakeSixPoints) {
  EXPECT_EQ(rewritten(apply_winograd, {1, 13, 14, 48}, {48, 5, 5, 48}).shape, (Shape{7, 7, 6, 6, 48}));
}

TEST_F(Convolutions, WithFewChannelsTakeNeighbouringPixels) {
  EXPECT_EQ(rewritten(widen_convolutions, {1, 6, 24, 8}, {8, 3, 7, 8}).shape, (Shape{6, 12, 16}));
  EXPECT_EQ(rewritten(widen_convolutions, {1, 6, 32, 8}, {1, 5, 5, 8}).shape.back(), Expr(16));
  EXPECT_EQ(rewritten(widen_convolutions, {1, 6, 32, 8}, {4, 3, 9, 8}, 2).shape, (Shape{3, 4, 16}));
}

TEST_F(Convolutions, WithFullVectorsStayAsTheyAre) {
  EXPECT_EQ(rewritten(widen_convolutions, {1, 6, 24, 8}, {32, 3, 7, 8}).shape, (Shape{6, 24, 32}));
}

TEST_F(Convolutions, WithADepthMultiplierHaveOneAxisOfChannels) {
  EXPECT_EQ(rewritten(widen_convolutions, {1, 5, 6, 10}, {40, 3, 3, 1}, 1, 10).shape, (Shape{5, 6, 40}));
}

}  // namespace
}  // namespace ingot::passes
