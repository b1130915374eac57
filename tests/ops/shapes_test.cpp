// Broadcasting, views and indexing, with static and symbolic dimensions.
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/tensors.h"

namespace ingot::ops {
namespace {

class Shapes : public testing::Test {
 protected:
  Tensor input(const Shape& shape, DType dtype = DType::F32) { return graph.input("x", dtype, shape); }

  ir::Graph graph;
  ir::KnownElements known{graph};
  Expr n = ir::symbol("n");
  Expr m = ir::symbol("m");
};

TEST_F(Shapes, ProvenBroadcastsNeedNoCheck) {
  EXPECT_EQ(broadcast_shapes(graph, {n, 1, 4}, {m, 1}), (Shape{n, m, 4}));
  EXPECT_TRUE(graph.checks.empty());
  EXPECT_THAT([&] { broadcast_shapes(graph, {2, 3}, {2}); }, is_refused_with("[2, 3]"));
}

TEST_F(Shapes, TwoUnknownDimensionsAreCheckedOnceAndStayPut) {
  const Shape joined = broadcast_shapes(graph, {n}, {m});
  const size_t checks = graph.checks.size();
  EXPECT_GT(checks, 0);
  EXPECT_EQ(broadcast_shapes(graph, joined, {m}), joined);
  EXPECT_EQ(broadcast_shapes(graph, {n}, joined), joined);
  EXPECT_EQ(graph.checks.size(), checks);
}

TEST_F(Shapes, ReshapeCancelsSymbols) {
  EXPECT_EQ(reshape(input({n * m, 768}), {n, m, -1, 64}).shape(), (Shape{n, m, 12, 64}));
  EXPECT_EQ(reshape(input({n, m, 12, 64}), {-1, 768}).shape(), (Shape{n * m, 768}));
  EXPECT_TRUE(graph.checks.empty());
}

TEST_F(Shapes, ReshapeRefusesWhatCannotFit) {
  const Tensor x = input({2, 3});
  EXPECT_THAT([&] { reshape(x, {4, -1}); }, is_refused_with("cannot be reshaped"));
  EXPECT_THAT([&] { reshape(x, {0, -1}); }, is_refused_with("cannot be reshaped"));
  EXPECT_THAT([&] { reshape(x, {-1, -1}); }, is_refused_with("negative"));
  EXPECT_THAT([&] { reshape(x, {1 << 30, 1 << 30, 1 << 30}); }, is_refused_with("too large"));
}

TEST_F(Shapes, SlicesFollowPython) {
  const Tensor x = counting(graph, {5});
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(values_of(slice(x, 0, -2, kFar)), (Floats{3, 4}));
  EXPECT_EQ(values_of(slice(x, 0, kFar, -kFar - 1, -2)), (Floats{4, 2, 0}));
  EXPECT_EQ(slice(x, 0, 4, 2).shape(), Shape{0});
  EXPECT_EQ(slice(input({n}), 0, 0, kFar).shape(), Shape{n});
  EXPECT_EQ(slice(input({n}), 0, 0, 1'000'000'000).shape(), Shape{n});
}

TEST_F(Shapes, PaddingModes) {
  const Tensor x = counting(graph, {3});
  const auto padded = [&](int before, int after, PadMode mode) {
    return values_of(pad(x, {before}, {after}, mode, ir::float_const(DType::F32, 9)));
  };
  EXPECT_EQ(padded(-1, 2, PadMode::Constant), (Floats{1, 2, 9, 9}));
  EXPECT_EQ(padded(2, 1, PadMode::Edge), (Floats{0, 0, 0, 1, 2, 2}));
  EXPECT_EQ(padded(4, 1, PadMode::Reflect), (Floats{0, 1, 2, 1, 0, 1, 2, 1}));
  EXPECT_EQ(padded(2, 2, PadMode::Symmetric), (Floats{1, 0, 0, 1, 2, 2, 1}));
  EXPECT_EQ(padded(-1, 3, PadMode::Wrap), (Floats{1, 2, 1, 2, 1}));
}

TEST_F(Shapes, KnownIndicesAreCheckedAtOnce) {
  const Tensor x = counting(graph, {4});
  const auto at = [&](const Indices& indices) {
    return gather(x, graph.from_elements(DType::I64, {indices.size()}, indices), 0, known);
  };
  EXPECT_EQ(values_of(at({3, -4, 1})), (Floats{3, 0, 1}));
  EXPECT_EQ(values_of(at({-1, 0, 1})), (Floats{3, 0, 1}));
  EXPECT_EQ(at({3, 2, 1}).node().sources(), std::vector{x.id()});
  EXPECT_TRUE(graph.checks.empty());
  EXPECT_THAT([&] { at({4}); }, is_refused_with("out of range"));
  EXPECT_THAT([&] { at({0, -5}); }, is_refused_with("out of range"));
}

TEST_F(Shapes, ABadIndexFailsTheRunAndNamesTheLayer) {
  graph.current_layers = {"embedding"};
  graph.outputs.push_back({"y", gather(counting(graph, {4}), input({2}, DType::I64), 0, known).id()});
  const auto run = [&](int64_t index) {
    return elements_in(ir::run(graph, {Bytes::own(std::vector<int64_t>{1, index})}).front());
  };
  EXPECT_EQ(run(-1), (Floats{1, 3}));
  for (const int64_t index : {int64_t{4}, int64_t{-5}, int64_t{1} << 32}) {
    EXPECT_THAT([&] { run(index); }, is_refused_with("embedding"));
  }
}

}  // namespace
}  // namespace ingot::ops
