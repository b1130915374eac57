// Operators whose bodies are loops, through the interpreter.
#include <algorithm>
#include <cmath>
#include <random>

#include "ir/kernel_builder.h"
#include "ops/detection.h"
#include "ops/determinant.h"
#include "ops/reduction.h"
#include "ops/scatter.h"
#include "ops/sorting.h"
#include "ops/tensors.h"

namespace ingot::ops {
namespace {

using testing::ElementsAre;
using Ints = std::vector<int32_t>;

class Kernels : public testing::Test {
 protected:
  void TearDown() override {
    for (ir::TensorId id = 0; id < graph.size(); ++id) graph.outputs.push_back({"", id, {}});
    ir::verify(graph);
  }
  Tensor ints(const Shape& shape, const Ints& values) {
    return graph.constant(DType::I32, shape, Bytes::own(values));
  }
  int64_t kernels_in(const Tensor& x) {
    return std::ranges::count(graph.order({x.id()}), ir::NodeKind::Kernel,
                              [&](ir::TensorId id) { return graph[id].kind; });
  }

  ir::Graph graph;
  ir::KnownElements known{graph};
};

TEST_F(Kernels, TheInterpreterCatchesAnAccessOutOfBounds) {
  const Tensor x = counting(graph, {3});
  ir::KernelBuilder kernel(graph, DType::F32, {3});
  kernel.range("i", 0, 3, [&](const Expr& i) { kernel.store(kernel.output(), {i}, x({i + 1})); });
  const Tensor shifted = kernel.build("shift");
  EXPECT_THROW(values_of(shifted), InternalError);
}

TEST_F(Kernels, TopKAgreesWithAStableSort) {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  for (const auto& [size, count] : {std::pair(1, 1), {2, 1}, {2, 2}, {9, 0}, {50, 7}, {33, 33}}) {
    Floats values(size);
    std::ranges::generate(values, [&] { return static_cast<float>(random() % 11) - 5; });
    for (const Order order : {Order::Ascending, Order::Descending}) {
      Ints expected(size);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::stable_sort(expected, {},
                               [&](int i) { return order == Order::Ascending ? values[i] : -values[i]; });
      expected.resize(count);
      EXPECT_EQ(values_of<int32_t>(top_k(floats(graph, {size}, values), 0, count, order).positions),
                expected);
    }
  }
}

TEST_F(Kernels, NanIsLargestAndZerosAreEqual) {
  const Tensor x = floats(graph, {5}, {-0.0F, -NAN, INFINITY, 0, -INFINITY});
  EXPECT_THAT(values_of<int32_t>(top_k(x, 0, 5, Order::Descending).positions), ElementsAre(1, 2, 0, 3, 4));
}

TEST_F(Kernels, UniqueColumnsAsTheyFirstOccur) {
  const Distinct found = unique(ints({2, 5}, {2, 1, 2, 1, 1, 0, 7, 0, 3, 7}), 1, false, known);
  EXPECT_THAT(values_of<int32_t>(found.values), ElementsAre(2, 1, 1, 0, 7, 3));
  EXPECT_THAT(values_of<int32_t>(found.firsts), ElementsAre(0, 1, 3));
  EXPECT_THAT(values_of<int32_t>(found.inverse), ElementsAre(0, 1, 0, 2, 1));
  EXPECT_THAT(values_of<int32_t>(found.counts), ElementsAre(2, 2, 1));
}

TEST_F(Kernels, AssigningToASliceNeedsNoKernel) {
  const Tensor indices = ints({2, 2, 2}, {0, 1, 0, 3, 1, 1, 1, -1});
  const Tensor result =
      scatter_nd(counting(graph, {2, 4}), indices, floats(graph, {2, 2}, {-1, -2, -3, -4}), {}, known);
  EXPECT_THAT(values_of(result), ElementsAre(0, -1, 2, -2, 4, -3, 6, -4));
  EXPECT_EQ(kernels_in(result), 0);
}

TEST_F(Kernels, ScatteringToOnePlaceTwice) {
  const auto scattered = [&](const Binary& combine) {
    return values_of(scatter_elements(counting(graph, {4}), ints({3}, {2, 0, 2}),
                                      floats(graph, {3}, {10, 20, 30}), 0, combine, known));
  };
  EXPECT_THAT(scattered({}), ElementsAre(20, 1, 30, 3));
  EXPECT_THAT(scattered(std::plus()), ElementsAre(20, 1, 42, 3));
}

TEST_F(Kernels, SuppressionKeepsTheBestOfEachCluster) {
  const Tensor boxes = floats(graph, {1, 4, 4}, {0, 0, 2, 2, 2, 2.1F, 0, 0, 5, 5, 6, 6, 8, 8, 9, 9});
  const Tensor scores = floats(graph, {1, 2, 4}, {0.5F, 0.9F, 0.7F, 0.1F, 0.6F, 0.6F, 0.6F, 0.8F});
  const Suppression rule{3, [](const Expr& score) { return score > 0.2; },
                         [](const Expr& overlap) { return overlap > 0.5; }};
  EXPECT_THAT(values_of<int32_t>(suppress_overlaps(boxes, scores, rule)), ElementsAre(1, 2, -1, 3, 0, 2));
}

TEST_F(Kernels, DeterminantsPivotAndMayBeZero) {
  const Tensor x = floats(graph, {2, 3, 3}, {0, 2, 1, 3, 0, 0, 1, 1, 4, 0, 1, 2, 0, 3, 4, 0, 5, 6});
  EXPECT_THAT(values_of(determinant(x)), is_close_to({-21, 0}));
}

TEST_F(Kernels, ALongRunningTotal) {
  const Tensor totals =
      cumulative(counting(graph, {100, 2}), ir::Op::Add, 0, {.exclusive = true, .reverse = true});
  const Floats values = values_of(totals);
  EXPECT_THAT((Floats{values[0], values[1], values[196], values[199]}), ElementsAre(9900, 9999, 198, 0));
  EXPECT_EQ(kernels_in(totals), 1);
}

}  // namespace
}  // namespace ingot::ops
