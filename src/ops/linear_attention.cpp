#include "ops/linear_attention.h"

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

/// A [batch, heads, key features] times the state, which groups of those heads share.
Tensor recall(const Tensor& vectors, const Tensor& state) {
  const Expr group = vectors.dim(1) / state.dim(1);
  return state.graph().reduce({state.dim(0), vectors.dim(1), state.dim(3)}, ir::Op::Add, {state.dim(2)},
                              [&](const Indices& i, const Indices& r) {
                                return vectors({i[0], i[1], r[0]}) * state({i[0], i[1] / group, r[0], i[2]});
                              });
}

}  // namespace

Attended linear_attention(const LinearAttention& layer) {
  ir::Graph& graph = layer.state.graph();
  const Shape& shape = layer.state.shape();
  const Expr& steps = layer.queries.dim(2);
  require_same_type({layer.queries, layer.keys, layer.values, layer.state});
  require_shape(layer.queries, {shape[0], layer.queries.dim(1), steps, shape[2]}, "the tensor of queries");
  require_shape(layer.keys, {shape[0], shape[1], steps, shape[2]}, "the tensor of keys");
  require_shape(layer.values, {shape[0], shape[1], steps, shape[3]}, "the tensor of values");
  require(graph, equal(layer.queries.dim(1) % shape[1], 0), "the query heads cannot share the others evenly");
  const Tensor kept =
      layer.decay.defined() ? broadcast_to(map(layer.decay, ir::exp), layer.keys.shape()) : Tensor();
  const Tensor rates = layer.rates.defined() ? broadcast_to(layer.rates, layer.values.shape()) : Tensor();

  const auto step = [&](const Expr& t, const std::vector<Tensor>& carried) {
    const auto now = [&](const Tensor& sequence) { return slice_at(sequence, 2, t); };
    const Tensor decayed =
        kept.defined() ? map(carried[0], unsqueeze(now(kept), {3}), std::multiplies()) : carried[0];
    const Tensor key = now(layer.keys);
    Tensor update = now(layer.values);
    if (rates.defined())
      update = map(map(update, recall(key, decayed), std::minus()), now(rates), std::multiplies());
    const Tensor next = graph.compute(shape, [&](const Indices& i) {
      return decayed(i) + key({i[0], i[1], i[2]}) * update({i[0], i[1], i[3]});
    });
    return ir::Graph::Iteration{{next}, {recall(now(layer.queries), next), next}};
  };
  const std::vector<Tensor> results = graph.loop(steps, {}, {layer.state}, step);
  return {transpose(results[1], {1, 2, 0, 3}), results[0], results[2]};
}

}  // namespace ingot::ops
