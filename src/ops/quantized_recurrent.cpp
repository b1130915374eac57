#include "ops/quantized_recurrent.h"

#include <cmath>

#include "ops/quantized_tables.h"

namespace ingot::ops {
namespace {

constexpr int kSumExponent = -12;
constexpr double kGateStep = 0x1p-15;
constexpr Encoding kSums = {DType::I16, 0x1p-12F};

/// Each gate is a dense layer with one scale, whose multiplier comes from a product in float.
Tensor gate_sums(const Quantized& x, QuantizedWeights weights) {
  const int64_t hidden = fixed(weights.tensor.dim(1), "the number of cells") / 4;
  std::vector<Multiplier> multipliers;
  for (const float scale : std::exchange(weights.scales, {1}))
    multipliers.insert(multipliers.end(), hidden,
                       Multiplier::of(double{x.encoding.scale * scale} / kSums.scale));
  return quantized_matmul(x, weights, multipliers, kSums);
}

Expr saturated(const Expr& x) { return clamp(x, -32768, 32767); }

}  // namespace

Recurred quantized_lstm(const QuantizedLstm& layer) {
  ir::Graph& graph = layer.x.tensor.graph();
  const Encoding& cell = layer.cell.encoding;
  const Shape& shape = layer.cell.tensor.shape();
  const Unary logistic = logistic_16(graph);
  const Unary tanh = tanh_16(graph);
  const Multiplier keeping = Multiplier::of(kGateStep);
  const Multiplier taking = Multiplier::of(kGateStep * kGateStep / cell.scale);
  const Multiplier giving = Multiplier::of(kGateStep * kGateStep / layer.hidden.encoding.scale);
  const auto limit = static_cast<int>(std::min(double{layer.clip} / cell.scale, 32767.0));
  const auto cell_exponent = static_cast<int>(std::lround(std::log2(cell.scale)));

  const auto step = [&](const Tensor& input, const std::vector<Tensor>& state) {
    const Tensor recalled = gate_sums({state[0], layer.hidden.encoding}, layer.state_weights);
    const auto sum = [&](int gate, const Indices& i) {
      const Indices at = {i[0], gate * shape[1] + i[1]};
      return to_squash_steps(saturated(kSums.centered(input(at)) + kSums.centered(recalled(at))),
                             kSumExponent);
    };
    const Tensor memory = graph.compute(shape, [&](const Indices& i) {
      const Expr kept = rescale(logistic(sum(2, i)) * cell.centered(state[1](i)), keeping);
      const Expr total = kept + saturated(rescale(logistic(sum(0, i)) * tanh(sum(3, i)), taking));
      return cell.stored(layer.clip > 0 ? clamp(total, -limit, limit) : total);
    });
    const Tensor hidden = graph.compute(shape, [&](const Indices& i) {
      const Expr squashed = tanh(to_squash_steps(cell.centered(memory(i)), cell_exponent));
      return layer.hidden.encoding.stored(rescale(logistic(sum(1, i)) * squashed, giving));
    });
    return std::vector{hidden, memory};
  };
  return scan({.state = {layer.hidden.tensor, layer.cell.tensor}}, gate_sums(layer.x, layer.input_weights),
              step);
}

}  // namespace ingot::ops
