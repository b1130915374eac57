// The cheaper forms of quantising give the same integers, over all that can reach them.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "ops/quantized.h"
#include "ops/quantized_elementwise.h"
#include "ops/tensors.h"
#include "passes/passes.h"
#include "target/configuration.h"

namespace ingot::passes {
namespace {

using namespace ir;

bool uses(const Graph& graph, Op op) { return !find_all(op, {graph[graph.outputs[0].tensor].value}).empty(); }

std::vector<int8_t> results(const Graph& graph, const Bytes& input) {
  return ops::elements_in<int8_t>(run(graph, {input}).front());
}

/// Every int16 stands for a sum, and each channel has an exponent of its own.
void expect_same_rescaling(const std::vector<int>& exponents, const ops::Encoding& output, bool is_cheaper) {
  std::mt19937 random(exponents.size());
  std::vector<ops::Multiplier> multipliers;
  std::vector<Expr> biases;
  for (const int exponent : exponents) {
    const double scale = std::ldexp(std::uniform_real_distribution(0.5, 1.0)(random), exponent);
    multipliers.push_back(ops::Multiplier::of(scale));
    // Close to a step, and as large as that of a dead channel.
    const double steps = static_cast<int>(random() % 9) - 4.5;
    biases.emplace_back(static_cast<int64_t>(std::clamp(steps / scale, -0x1p30, 0x1p30)) + random() % 999);
  }
  std::vector<int16_t> sums(1 << 16);
  std::iota(sums.begin(), sums.end(), INT16_MIN);

  Graph graph;
  const Tensor x = graph.input("x", DType::I16, {sums.size()});
  const Tensor bias = graph.from_elements(DType::I32, {biases.size()}, biases);
  const auto value = [&](const Indices& i) { return cast(DType::I32, x({i[0]})) + bias({i[1]}); };
  graph.outputs = {
      {"y", ops::requantize(graph, {sums.size(), biases.size()}, value, multipliers, output).id(), {}}};
  const std::vector<int8_t> expected = results(graph, Bytes::own(sums));
  simplify_rescaling(graph);
  EXPECT_EQ(uses(graph, Op::DoublingHighMul), !is_cheaper);
  EXPECT_TRUE(results(graph, Bytes::own(sums)) == expected);
}

TEST(Rescaling, RoundsNegativeHalvesAwayFromZero) {
  expect_same_rescaling({-1, -2, -5, -8, -13}, {.zero_point = 5}, true);
}

TEST(Rescaling, ShiftsLeftUnderARelu) {
  expect_same_rescaling({2, 1, 0, -7}, {.zero_point = -20, .limits = {0, 90}}, true);
}

TEST(Rescaling, KeepsTheStepsOfNearlyDeadChannels) {
  for (const int zero_point : {-128, 0, 127})
    expect_same_rescaling({-7, -22, -23, -24, -26, -28, -31, -40}, {.zero_point = zero_point}, true);
}

TEST(Rescaling, LeavesNegativesThatAreNotShiftedRight) { expect_same_rescaling({0, -3}, {}, false); }

TEST(FunctionsOfBytes, MostSumsBecomeOneFormula) {
  std::mt19937 random(1);
  const auto any_encoding = [&] {
    return ops::Encoding{.scale = std::uniform_real_distribution(0.02F, 0.1F)(random),
                         .zero_point = static_cast<int>(random() % 256) - 128};
  };
  std::vector<int8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), INT8_MIN);
  int fitted = 0;
  for (int trial = 0; trial < 12; ++trial) {
    Graph graph;
    const ops::Quantized a{graph.input("a", DType::I8, {256, 1}), any_encoding()};
    const ops::Quantized b{graph.input("b", DType::I8, {1, 256}), any_encoding()};
    graph.outputs = {
        {"y",
         (trial % 3 == 0 ? ops::quantized_subtract : ops::quantized_add)(a, b, any_encoding()).id(),
         {}}};
    const auto all_sums = [&] {
      return ops::elements_in<int8_t>(run(graph, {Bytes::own(bytes), Bytes::own(bytes)}).front());
    };
    const std::vector<int8_t> expected = all_sums();
    simplify_functions_of_bytes(graph, {});
    fitted += uses(graph, Op::DoublingHighMul) ? 0 : 1;
    simplify_rescaling(graph);
    EXPECT_FALSE(uses(graph, Op::DoublingHighMul));
    EXPECT_TRUE(all_sums() == expected);
  }
  EXPECT_GE(fitted, 8);
}

TEST(FunctionsOfBytes, ACostlyOneBecomesATable) {
  std::vector<int8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), INT8_MIN);
  Graph graph;
  const Tensor x = graph.input("x", DType::I8, {256});
  const auto function = [](const Expr& byte) {
    return cast(DType::I8, tanh(cast(DType::F32, byte) / 40) * 100);
  };
  graph.outputs = {{"y", ops::map(x, function).id(), {}}};
  const std::vector<int8_t> expected = results(graph, Bytes::own(bytes));
  simplify_functions_of_bytes(graph, target::configure({.target = "c"}).target);
  EXPECT_FALSE(uses(graph, Op::Tanh));
  EXPECT_EQ(results(graph, Bytes::own(bytes)), expected);
}

TEST(Thresholds, QuantizeAsTheArithmeticDoes) {
  constexpr float kScale = 0.0371F;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> reals = {0.0F,      -0.0F,      1e-42F,        1e30F,         -1e30F,
                              kInfinity, -kInfinity, std::nanf(""), -std::nanf("")};
  for (int halves = -600; halves <= 600; ++halves) {
    for (int ulps = -3; ulps <= 3; ++ulps)
      reals.push_back(
          std::bit_cast<float>(std::bit_cast<int32_t>(static_cast<float>(halves) * kScale / 2) + ulps));
  }
  Graph graph;
  const ops::Encoding output{.scale = kScale, .zero_point = -17, .limits = {-3, kInfinity}};
  graph.outputs = {{"y", ops::quantize(graph.input("x", DType::F32, {reals.size()}), output).id(), {}}};
  const std::vector<int8_t> expected = results(graph, Bytes::own(reals));
  quantize_by_thresholds(graph, target::configure({.target = "c -mcpu=cortex-m3"}).target);
  EXPECT_FALSE(uses(graph, Op::Div));
  EXPECT_EQ(results(graph, Bytes::own(reals)), expected);
}

}  // namespace
}  // namespace ingot::passes
