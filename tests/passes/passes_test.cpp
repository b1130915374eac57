// That each optimisation happens. That none changes a result is the job of the random graphs.
#include "passes/passes.h"

#include <gmock/gmock.h>

#include "ir/rewrite.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/tensors.h"
#include "ops/window.h"
#include "target/configuration.h"

namespace ingot::passes {
namespace {

using namespace ir;

class Passes : public testing::Test {
 protected:
  /// Of [batch, channels, height, width], as ONNX has it.
  Tensor convolve(const Tensor& x, int64_t filters, int64_t size) {
    const ops::Window window(2, {size, 1, 1, size / 2, size / 2});
    const Tensor weights = ops::counting(graph, {filters, size, size, x.dim(1)});
    return ops::to_channels_first(ops::convolution(ops::to_channels_last(x), weights, window, 1));
  }

  Tensor channels_last_input(int64_t channels, int64_t side) {
    return ops::to_channels_first(graph.input("x", DType::F32, {1, side, side, channels}));
  }

  /// The nodes that would become kernels.
  std::vector<Node> optimize(const Tensor& result, int64_t max_layers = 256) {
    const target::Target target = target::configure({.target = "llvm -mcpu=skylake-avx512"}).target;
    graph.outputs = {{"y", result.id(), {}}};
    simplify(graph);
    choose_layouts(graph);
    fuse(graph, max_layers);
    fold_scales(graph);
    apply_winograd(graph, target);
    pack_operands(graph, target);
    fuse(graph, max_layers);
    hoist_operands(graph, target);
    fold_constants(graph);
    insert_copies(graph);
    verify(graph);
    std::vector<Node> kernels;
    for (const TensorId id : graph.order()) {
      if (graph[id].is_computed()) kernels.push_back(graph[id]);
    }
    return kernels;
  }

  Graph graph;
};

TEST_F(Passes, AResidualBlockIsItsConvolutionsAlone) {
  const Tensor x = channels_last_input(32, 8);
  const Tensor inner = convolve(x, 64, 1);
  const Tensor swish = ops::map(inner, ops::map(inner, sigmoid), std::multiplies());
  const Tensor sum = ops::map(convolve(swish, 32, 1), x, std::plus());
  EXPECT_THAT(
      optimize(ops::to_channels_last(sum)),
      testing::AllOf(testing::SizeIs(2), testing::Each(testing::Field(&Node::kind, NodeKind::Contract))));
}

TEST_F(Passes, BatchNormFoldsIntoWeightsAndBias) {
  const Tensor y = ops::to_channels_last(convolve(channels_last_input(8, 4), 16, 1));
  const Tensor factors = ops::counting(graph, {16});
  const std::vector<Node> kernels =
      optimize(ops::scale_and_shift(ops::add_bias(y, factors), factors, factors));
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(to_string(kernels[0].value), testing::MatchesRegex(R"(acc \+ %[0-9]+\[i2\])"));
}

TEST_F(Passes, AnInfiniteScaleStaysOutOfTheWeights) {
  const Tensor y = ops::matmul(graph.input("x", DType::F32, {4, 2}), ops::counting(graph, {2, 2}));
  const std::vector<Node> kernels = optimize(ops::map(y, ops::floats(graph, {2}, {1, 0}), std::divides()));
  EXPECT_EQ(kernels.at(0).value.op(), Op::Div);
}

TEST_F(Passes, AttentionCopiesOnlyTheKeys) {
  const Tensor x = graph.input("x", DType::F32, {1, 24, 64});
  const auto heads = [&](const ops::Axes& order) {
    return ops::transpose(ops::reshape(ops::matmul(x, ops::counting(graph, {64, 64})), {1, 24, 4, 16}),
                          order);
  };
  const Tensor queries = ops::map(heads({0, 2, 1, 3}), [](const Expr& q) { return q * 0.25; });
  const Tensor mixed = ops::matmul(ops::matmul(queries, heads({0, 2, 3, 1})), heads({0, 2, 1, 3}));
  const Tensor joined = ops::reshape(ops::transpose(mixed, {0, 2, 1, 3}), {1, 24, 64});
  const std::vector<Node> kernels = optimize(ops::matmul(joined, ops::counting(graph, {64, 64})));
  EXPECT_EQ(std::ranges::count(kernels, NodeKind::Compute, &Node::kind), 1);
}

TEST_F(Passes, ConvolutionsWriteStraightIntoAConcat) {
  const Tensor x = channels_last_input(16, 6);
  const Tensor joined = ops::concat({convolve(x, 16, 1), convolve(x, 32, 1)}, 1);
  EXPECT_EQ(optimize(ops::to_channels_last(joined)).size(), 2);
}

TEST_F(Passes, WinogradTakesLargeLayers) {
  const std::vector<Node> kernels =
      optimize(ops::to_channels_last(convolve(channels_last_input(64, 28), 64, 3)));
  ASSERT_EQ(kernels.size(), 3);
  EXPECT_EQ(to_string(kernels[1].shape), "[7, 7, 6, 6, 64]");
}

TEST_F(Passes, WinogradLeavesLayersThatAreMostlyWeights) {
  EXPECT_EQ(optimize(ops::to_channels_last(convolve(channels_last_input(128, 2), 128, 3))).size(), 1);
}

TEST_F(Passes, FusionStopsAtTheLimit) {
  Tensor x = graph.input("x", DType::F32, {100});
  for (int layer = 0; layer < 6; ++layer) {
    graph.current_layers = {std::to_string(layer)};
    x = ops::map(x, ir::exp);
  }
  EXPECT_EQ(optimize(x, 2).size(), 3);
}

TEST_F(Passes, ABroadcastConstantIsNotStoredInFull) {
  const std::vector<Node> kernels = optimize(ops::broadcast_to(ops::counting(graph, {1000}), {1000, 1000}));
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_EQ(graph[kernels[0].sources().at(0)].data.size(), 4000);
}

}  // namespace
}  // namespace ingot::passes
