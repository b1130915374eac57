// Agreement with TFLite, byte for byte, is tested in e2e/test_tflite_operators.py.
#include <cmath>

#include "ops/quantized_elementwise.h"
#include "ops/quantized_layers.h"
#include "ops/quantized_normalization.h"
#include "ops/tensors.h"

namespace ingot::ops {
namespace {

using testing::Each;
using testing::ElementsAre;
using Int8s = std::vector<int8_t>;

Tensor int8s(ir::Graph& graph, const Int8s& values) {
  return graph.constant(DType::I8, {values.size()}, Bytes::own(values));
}

/// Counts among the nodes that `result` needs.
int64_t count_nodes(const Tensor& result, const std::function<bool(const ir::Node&)>& predicate) {
  const ir::Graph& graph = result.graph();
  return std::ranges::count_if(graph.order({result.id()}),
                               [&](ir::TensorId id) { return predicate(graph[id]); });
}

TEST(Multiplier, IsNormalised) {
  EXPECT_THAT(Multiplier::of(0.75), testing::FieldsAre(3 << 29, 0));
  EXPECT_THAT(Multiplier::of(4 - 1e-12), testing::FieldsAre(1 << 30, 3));
  EXPECT_THAT(Multiplier::of(1e-12), testing::FieldsAre(0, 0));
  EXPECT_THAT([] { Multiplier::of(1e12); }, is_refused_with("too large"));
}

TEST(Multiplier, RoundsTwice) {
  // 5 / 4 is nearer to 1, but 5 / 2 rounds to 3, and 3 / 2 to 2.
  EXPECT_EQ(rescale(int32(5), Multiplier::of(0.25)).as_int(), 2);
  EXPECT_EQ(rescale(int32(-6), Multiplier::of(0.25)).as_int(), -2);
  EXPECT_EQ(rescale(int32(-7), Multiplier::of(2)).as_int(), -14);
}

TEST(FixedPoint, FunctionsAreCloseToTheRealOnes) {
  const auto real = [](const Expr& q0) { return std::ldexp(*q0.as_int(), -31); };
  for (int eighths = -120; eighths <= 120; eighths += 7) {
    const double x = eighths / 8.0;
    const Expr q4 = int32(eighths * (1 << 24));
    EXPECT_NEAR(real(fixed_exp(-abs(q4), 4)), std::exp(-std::abs(x)), 1e-6);
    EXPECT_NEAR(real(fixed_logistic(q4)), 1 / (1 + std::exp(-x)), 1e-6);
    EXPECT_NEAR(real(fixed_tanh(q4)), std::tanh(x), 1e-6);
  }
}

TEST(Quantize, RoundsHalvesAwayFromZeroAndSaturates) {
  ir::Graph graph;
  const Tensor x = floats(graph, {7}, {0.49999997F, 0.5, -0.5, 2.5, 1e30, -INFINITY, NAN});
  EXPECT_THAT(values_of<int8_t>(quantize(x, {.zero_point = 10})), ElementsAre(10, 11, 9, 13, 127, -128, 10));
}

TEST(LookUp, AChainSharesOneTable) {
  ir::Graph graph;
  const Encoding encoding{.scale = 0.25};
  const Tensor first = quantized_abs({graph.input("x", DType::I8, {3}), encoding}, encoding);
  const Tensor second = quantized_function({first, encoding}, std::negate(), encoding);
  EXPECT_EQ(graph.order({second.id()}).size(), 3);  // the input, the table and the result
  graph.outputs = {{"y", second.id()}};
  EXPECT_THAT(elements_in<int8_t>(ir::run(graph, {Bytes::own(Int8s{-128, -4, 9})}).front()),
              ElementsAre(-127, -4, -9));
}

TEST(LookUp, AClampNeedsNoTable) {
  ir::Graph graph;
  const Tensor x = int8s(graph, {-128, 3, 127});
  const Tensor y = quantized_relu({x, {.scale = 0.5}}, {DType::U8, 0.5, 100, {0, 6}});
  EXPECT_THAT(y.node().sources(), ElementsAre(x.id()));
  EXPECT_THAT(values_of<uint8_t>(y), ElementsAre(100, 103, 112));
}

TEST(QuantizedConvolution, IsOneContractOfStoredIntegers) {
  for (const auto& [zero_point, weight_type] : {std::pair{128, DType::I8}, {120, DType::I16}}) {
    ir::Graph graph;
    const Quantized x{graph.input("x", DType::U8, {1, 5, 2}), {DType::U8, 0.5, 7}};
    const QuantizedWeights weights{graph.input("w", DType::U8, {4, 3, 2}), {0.25}, zero_point};
    const Tensor y = quantized_convolution(x, weights, {{.size = 3, .pad_before = 1}}, 1, x.encoding);
    EXPECT_EQ(count_nodes(y,
                          [type = weight_type](const ir::Node& node) {
                            return node.kind == ir::NodeKind::Contract && node.term.dtype() == DType::U8 &&
                                   node.weight.dtype() == type && node.accumulator_type == DType::I32;
                          }),
              1);
  }
}

TEST(QuantizedSoftmax, TakesRowsOfAnyLength) {
  // TFLite Micro stops on a sum of 512 or more, and its sum overflows at 4096.
  for (const auto& [length, expected] :
       {std::pair{1, 127}, {4, -64}, {511, -127}, {600, -128}, {8200, -128}}) {
    ir::Graph graph;
    const Tensor y =
        quantized_softmax({int8s(graph, Int8s(length, 3)), {.scale = 0.1F}}, 1, DType::I8).tensor;
    EXPECT_THAT(values_of<int8_t>(y), Each(expected)) << length;
    EXPECT_EQ(count_nodes(y, [](const ir::Node& node) { return ir::is_float(node.dtype); }), 0);
  }
}

TEST(QuantizedDivide, SmallQuotientsAreZero) {
  ir::Graph graph;
  const Tensor y =
      quantized_divide({int8s(graph, {0, 1, -90, 7}), {}}, {int8s(graph, {100, -100, 9, 0}), {}}, {});
  EXPECT_THAT(values_of<int8_t>(y), ElementsAre(0, 0, -10, 7));
}

}  // namespace
}  // namespace ingot::ops
