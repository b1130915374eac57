#include <gtest/gtest.h>

#include "ir/evaluate.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

using Integers = std::vector<int64_t>;

Array array(Integers shape, Integers elements) { return {std::move(shape), Bytes::own(std::move(elements))}; }

Integers elements_of(const Array& array) {
  Integers elements(array.data.size() / sizeof(int64_t));
  std::ranges::copy(array.data.view(), std::as_writable_bytes(std::span(elements)).begin());
  return elements;
}

Tensor scalar(Graph& graph, const Expr& value) {
  return graph.compute({}, [&](const Indices&) { return value; });
}

TEST(Interpret, BindsSymbolsFromInputs) {
  Graph graph;
  const Expr n = symbol("n", {0, 3});
  const Tensor x = graph.input("x", DType::I64, {n});
  const Tensor y = graph.input("y", DType::I64, {n});
  graph.outputs = {{"joined", graph.concat({x, y}, 0).id()}};
  const Array joined = interpret(graph, {array({2}, {1, 2}), array({2}, {3, 4})})[0];
  EXPECT_EQ(joined.shape, Integers{4});
  EXPECT_EQ(elements_of(joined), (Integers{1, 2, 3, 4}));
  EXPECT_THROW(interpret(graph, {array({2}, {1, 2}), array({1}, {3})}), UserError);
  EXPECT_THROW(interpret(graph, {array({4}, {1, 2, 3, 4}), array({4}, {1, 2, 3, 4})}), UserError);
}

TEST(Interpret, ChecksOnlyTheBranchThatIsTaken) {
  Graph graph;
  const Tensor x = graph.input("x", DType::I64, {});
  const auto repeat = [&] {
    graph.checks.push_back({scalar(graph, x({}) < 4).id(), "too many"});
    return std::vector{graph.compute({graph.size_from(x, {0, 3})}, [&](const Indices&) { return x({}); })};
  };
  const auto once = [&] { return std::vector{graph.reshape(x, {1})}; };
  graph.outputs = {{"y", graph.branch(scalar(graph, x({}) < 10), repeat, once)[0].id()}};
  EXPECT_EQ(elements_of(interpret(graph, {array({}, {3})})[0]), (Integers{3, 3, 3}));
  EXPECT_EQ(elements_of(interpret(graph, {array({}, {10})})[0]), Integers{10});
  EXPECT_THROW(interpret(graph, {array({}, {4})}), UserError);
}

TEST(Interpret, CarriesAndStacksUntilALoopStops) {
  Graph graph;
  const Tensor x = graph.input("x", DType::I64, {1});
  const Tensor go = scalar(graph, x({0}) > 0);
  const auto results = graph.loop(5, go, {x}, [&](const Expr& iteration, const std::vector<Tensor>& carried) {
    const Tensor count = scalar(graph, cast(DType::I64, iteration + 1));
    return Graph::Iteration{{graph.concat({carried[0], x}, 0)}, {count}, scalar(graph, count({}) < x({0}))};
  });
  graph.outputs = {{"grown", results[0].id()}, {"counts", results[1].id()}};
  const std::vector<Array> twice = interpret(graph, {array({1}, {2})});
  EXPECT_EQ(elements_of(twice[0]), (Integers{2, 2, 2}));
  EXPECT_EQ(elements_of(twice[1]), (Integers{1, 2}));
  EXPECT_EQ(interpret(graph, {array({1}, {0})})[1].shape, Integers{0});
  EXPECT_EQ(interpret(graph, {array({1}, {9})})[1].shape, Integers{5});
}

TEST(KnownElements, KnowsARunTimeSizeAsItsSymbolAlone) {
  Graph graph;
  const Expr size = graph.size_from(graph.input("x", DType::I64, {}), {0, 9});
  const Tensor one = graph.from_elements(DType::I64, {}, {1});
  KnownElements known(graph);
  EXPECT_EQ(known.of(graph.from_elements(DType::I64, {1}, {size}).id()), std::vector{size});
  graph.loop(2, {}, {one}, [&](const Expr&, const std::vector<Tensor>& carried) {
    EXPECT_FALSE(known.of(carried[0].id()));
    return Graph::Iteration{carried};
  });
}

}  // namespace
}  // namespace ingot::ir
