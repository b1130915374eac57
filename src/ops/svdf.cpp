#include "ops/svdf.h"

#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

/// Adds `features` to the history, and sums the products of that and the weights.
Filtered filter(const Tensor& features, const Tensor& weights, const Tensor& history, int64_t rank,
                const Binary& product) {
  require_rank(features, 2, "the input");
  require_rank(weights, 2, "the tensor of time weights");
  const Expr& batch = features.dim(0);
  const int64_t filters = fixed(features.dim(1), "the number of filters");
  const int64_t memory = fixed(weights.dim(1), "the memory");
  if (rank < 1 || filters % rank != 0 || memory < 1)
    refuse("{} filters with a memory of {} cannot have rank {}", filters, memory, rank);
  require_shape(weights, {filters, memory}, "the tensor of time weights");
  require_shape(history, {batch, Expr(filters) * memory}, "the state");
  const Tensor recent =
      concat({slice(reshape(history, {batch, filters, memory}), 2, 1, memory), unsqueeze(features, {2})}, 2);
  const Tensor sums = history.graph().reduce(
      {batch, filters / rank}, ir::Op::Add, {rank, memory}, [&](const Indices& i, const Indices& r) {
        const Expr number = i[1] * rank + r[0];
        return product(recent({i[0], number, r[1]}), weights({number, r[1]}));
      });
  return {sums, reshape(recent, history.shape())};
}

}  // namespace

Filtered svdf(const Tensor& x, const Tensor& feature_weights, const Tensor& time_weights,
              const Tensor& history, int64_t rank) {
  return filter(matmul(x, feature_weights), time_weights, history, rank, std::multiplies());
}

Filtered quantized_svdf(const Quantized& x, const QuantizedWeights& feature_weights,
                        const QuantizedWeights& time_weights, const Quantized& history, int64_t rank,
                        const Encoding& output) {
  const Encoding& kept = history.encoding;
  const Multiplier to_history =
      Multiplier::of(x.encoding.scale * feature_weights.scales.front() / kept.scale);
  const Multiplier to_output = Multiplier::of(kept.scale * time_weights.scales.front() / output.scale);
  // TFLite Micro clamps before it adds the zero point.
  const Tensor features = map(quantized_matmul(x, feature_weights, {to_history}, {kept.dtype}),
                              [&](const Expr& steps) { return steps + kept.zero_point; });
  const Filtered sums = filter(features, time_weights.tensor, history.tensor, rank,
                               [&](const Expr& feature, const Expr& weight) {
                                 return kept.centered(feature) * ir::cast(DType::I32, weight);
                               });
  const Tensor total = time_weights.bias.defined() ? add_bias(sums.result, time_weights.bias) : sums.result;
  return {requantize(total.graph(), total.shape(), total, {to_output}, output), sums.history};
}

}  // namespace ingot::ops
