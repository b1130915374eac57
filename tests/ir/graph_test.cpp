#include <gtest/gtest.h>

#include <cstring>

#include "ir/evaluate.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

std::vector<float> floats(const Bytes& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

TEST(Evaluate, ContractsWithPaddingAndConcatenates) {
  Graph graph;
  const Tensor x = graph.input("x", DType::F32, {3});
  const Tensor w = graph.from_elements(DType::F32, {3}, {1, 10, 100});
  const Tensor y = graph.contract(
      {3}, DType::F32, {3},
      [&](const Indices& i, const Indices& r) { return x.padded({i[0] + r[0] - 1}, 9); },
      [&](const Indices&, const Indices& r) { return w(r); });
  graph.outputs = {{"y", graph.concat({y, x}, 0).id(), {}}};
  verify(graph);
  EXPECT_EQ(floats(run(graph, {Bytes::own(std::vector<float>{1, 2, 3})})[0]),
            (std::vector<float>{219, 321, 932, 1, 2, 3}));
}

TEST(Evaluate, ReportsAFailedCheck) {
  Graph graph;
  const Tensor x = graph.input("x", DType::F32, {2});
  const Tensor positive =
      graph.reduce({}, Op::And, {2}, [&](const Indices&, const Indices& r) { return x(r) > 0; });
  graph.checks = {{positive.id(), "x is not positive"}};
  EXPECT_NO_THROW(run(graph, {Bytes::own(std::vector<float>{1, 2})}));
  EXPECT_THROW(run(graph, {Bytes::own(std::vector<float>{1, -2})}), UserError);
}

TEST(KnownElements, FollowsSymbolsThroughShapeArithmetic) {
  Graph graph;
  const Expr n = symbol("n");
  const Tensor shape = graph.from_elements(DType::I64, {2}, {n, 12});
  const Tensor halved = graph.compute({2}, [&](const Indices& i) { return shape(i) * 2 / 4; });
  const Tensor count =
      graph.reduce({}, Op::Mul, {2}, [&](const Indices&, const Indices& r) { return shape(r); });
  KnownElements known(graph);
  EXPECT_EQ(known.of(graph.concat({halved, graph.reshape(count, {1})}, 0).id()),
            (std::vector<Expr>{n / 2, 6, n * 12}));
  EXPECT_EQ(known.of(graph.input("x", DType::I64, {2}).id()), std::nullopt);
}

TEST(Verify, RejectsAForeignVariable) {
  Graph graph;
  const Tensor x = graph.input("x", DType::F32, {4});
  graph.outputs = {{"y", graph.compute({4}, [&](const Indices&) { return x({counter("j", 4)}); }).id(), {}}};
  EXPECT_THROW(verify(graph), InternalError);
}

}  // namespace
}  // namespace ingot::ir
