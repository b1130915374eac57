// Facts, and sizes that depend on data, through the interpreter.
#include "ops/sizes.h"

#include "ops/facts.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/tensors.h"

namespace ingot::ops {
namespace {

using Integers = std::vector<int64_t>;

class Sizes : public testing::Test {
 protected:
  Tensor input(const Shape& shape, DType dtype = DType::F32) { return graph.input("x", dtype, shape); }

  Integers run(const Tensor& output, const Integers& values) {
    return elements_in<int64_t>(
        ir::interpret(graph, {{{std::ssize(values)}, Bytes::own(values)}}, {output.id()})[0].data);
  }

  ir::Graph graph;
  ir::KnownElements known{graph};
  Expr n = ir::symbol("n");
  Expr m = ir::symbol("m");
};

TEST_F(Sizes, ATableCutToTheSequenceBroadcastsWithoutStrides) {
  const Tensor positions = slice(input({512}), 0, 0, n);
  const Tensor sum = map(input({n}), positions, std::plus());
  EXPECT_EQ(sum.shape(), Shape{n});
  for (const Expr& read : sum.node().reads()) EXPECT_EQ(read.args(), sum.node().axes());
  EXPECT_EQ(graph.checks.size(), 1);
  EXPECT_EQ(slice(input({600}), 0, 0, n).shape(), Shape{n});
}

TEST_F(Sizes, ShiftedSlicesMatchAndAddUp) {
  const Tensor x = input({n}, DType::I64);
  const Tensor steps = map(slice(x, 0, 1, kMaxDimension), slice(x, 0, 0, -1), std::minus());
  const Tensor joined = given_facts(concat({steps, slice(x, 0, -1, kMaxDimension)}, 0));
  EXPECT_EQ(joined.shape(), Shape{n});
  EXPECT_EQ(run(joined, {1, 4, 9}), (Integers{3, 5, 9}));
  EXPECT_EQ(run(joined, {7}), Integers{7});
  EXPECT_EQ(run(joined, {}), Integers{});
}

TEST_F(Sizes, FactsDecideOnlyWhatFollowsFromThem) {
  require(graph, (n >= 2) & (n <= m), "");
  EXPECT_TRUE(given_facts(graph, n < m + 1).is(1));
  EXPECT_TRUE(given_facts(graph, equal(n, 1)).is(0));
  EXPECT_FALSE(given_facts(graph, n < m).is_const());
  EXPECT_FALSE(given_facts(graph, equal(n, 2)).is_const());
  EXPECT_EQ(broadcast_shapes(graph, {m}, {n}), Shape{n});
}

TEST_F(Sizes, FactsEndWithTheirBranch) {
  const Tensor x = input({n});
  const auto side = [&] {
    EXPECT_EQ(given_facts(graph, n), n);
    require(graph, equal(n, 3), "");
    EXPECT_EQ(given_facts(x).shape(), Shape{3});
    return std::vector{x};
  };
  graph.branch(input({}, DType::Bool), side, side);
  EXPECT_EQ(given_facts(graph, n), n);
}

TEST_F(Sizes, OnlyTheUnknownPartOfAListBecomesASymbol) {
  const Tensor count = reduce(cast(DType::I64, input({9}, DType::Bool)), ir::Op::Add, {0});
  const Tensor list = concat({graph.from_elements(DType::I64, {1}, {n}), count}, 0);
  EXPECT_EQ(to_size(graph, traced_element(list, 0, known)), n);
  const Expr size = to_size(graph, traced_element(list, 1, known));
  EXPECT_EQ(size.bounds().max, 9);
  EXPECT_EQ(to_size(graph, traced_element(count, 0, known)), size);
  EXPECT_TRUE(graph.checks.empty());
}

TEST_F(Sizes, NonZeroAtAnyLength) {
  const Tensor positions = non_zero(input({n}, DType::I64), known);
  for (const int size : {0, 1, 8, 9, 32, 33, 1025}) {
    Integers values;
    Integers expected;
    for (int k = 0; k < size; ++k) {
      values.push_back(k * k % 7 / 2);
      if (values.back() != 0) expected.push_back(k);
    }
    EXPECT_EQ(run(positions, values), expected);
  }
}

TEST_F(Sizes, ARecurrentLayerOfOneStepHasNoLoop) {
  const auto loops = [&](const Expr& steps) {
    const Tensor weights = counting(graph, {2, 2});
    const Tensor bias = counting(graph, {2});
    const Recurred result =
        rnn({input({steps, m, 2}), weights, weights, bias, bias, {input({m, 2})}}, ir::tanh);
    return std::ranges::count(graph.order({result.sequence.id()}), ir::NodeKind::Loop,
                              [&](ir::TensorId id) { return graph[id].kind; });
  };
  EXPECT_EQ(loops(1), 0);
  EXPECT_EQ(loops(n), 1);
}

}  // namespace
}  // namespace ingot::ops
