// Recurrent layers. Their state is in inputs that are variable tensors.
#include <array>

#include "import/tflite/operators.h"
#include "import/tflite/operators/layers.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/quantized_recurrent.h"
#include "ops/svdf.h"

namespace ingot::import::tflite {
namespace {

/// Between a layer's input or output and [steps, batch, features]. A matrix is a single step.
class Sequence {
 public:
  Sequence(const Layer& layer, bool time_major)
      : is_one_step_(layer.input().rank() == 2), time_major_(time_major) {
    if (!is_one_step_) ops::require_rank(layer.input(), 3, "the input");
  }

  Tensor from_stored(const Tensor& x) const { return is_one_step_ ? ops::unsqueeze(x, {0}) : swapped(x); }
  Tensor to_stored(const Tensor& x) const { return is_one_step_ ? ops::squeeze(x, {0}) : swapped(x); }

 private:
  Tensor swapped(const Tensor& x) const { return time_major_ ? x : ops::transpose(x, {1, 0, 2}); }

  bool is_one_step_;
  bool time_major_;
};

Tensor zeros(const Layer& layer, const Shape& shape) {
  return layer.input().graph().compute(shape,
                                       [](const ir::Indices&) { return ir::int_const(DType::F32, 0); });
}

/// Input `position` as [batch, features].
Tensor state_of(const Layer& layer, int position, const Tensor& x, const Expr& features) {
  return ops::reshape(layer.input(position), {x.dim(1), features});
}

void update(const Layer& layer, int position, const Tensor& value) {
  layer.update_input(position, ops::reshape(value, layer.input(position).shape()));
}

Tensor matrix(const Layer& layer, int position) {
  ops::require_rank(layer.input(position), 2, "a weight tensor");
  return layer.real_weights(position);
}

/// From input `first` on: the input's weights, the state's, the bias and the state.
Tensor rnn(const Layer& layer, const Sequence& sequence, int first, schema::Activation activation,
           bool reverse = false) {
  const Tensor x = sequence.from_stored(layer.floats());
  const Tensor weights = matrix(layer, first);
  const Expr& cells = weights.dim(0);
  ops::require_shape(layer.input(first + 1), {cells, cells}, "the state's weight tensor");
  ops::require_shape(layer.floats(first + 2), {cells}, "the bias");
  const ops::Recurred result = ops::rnn({x,
                                         weights,
                                         matrix(layer, first + 1),
                                         layer.floats(first + 2),
                                         zeros(layer, {cells}),
                                         {state_of(layer, first + 3, x, cells)},
                                         {},
                                         reverse},
                                        activation_function(activation));
  update(layer, first + 3, result.state[0]);
  return sequence.to_stored(result.sequence);
}

/// Where the tensors of an LSTM are among the inputs. Lists have the gates in the order input, forget,
/// candidate, output; that of the peepholes has no candidate.
struct LstmInputs {
  int weights = 1;
  int hidden = 18;
  int norms = 20;
  bool reverse = false;

  int state_weights() const { return weights + 4; }
  int peepholes() const { return weights + 8; }
  int biases() const { return weights + 11; }
  int projection() const { return weights + 15; }
  int cell() const { return hidden + 1; }
};
/// The places in those lists of the gates of `ops::lstm`.
constexpr std::array kGates = {0, 3, 1, 2};
constexpr int kForget = 1;

/// Stacks each gate's tensor of this shape. A layer without an input gate takes in as much as it forgets, and
/// 1 - sigmoid(x) is sigmoid(-x).
Tensor stacked(const Layer& layer, int first, const Shape& shape, std::span<const int> gates = kGates) {
  Outputs parts;
  for (const int gate : gates) {
    const bool is_coupled = gate == 0 && !layer.has_input(first);
    const Tensor part = layer.real_weights(first + (is_coupled ? kForget : gate));
    ops::require_shape(part, shape, "a gate's tensor");
    parts.push_back(is_coupled ? ops::map(part, std::negate()) : part);
  }
  return ops::concat(parts, 0);
}

ops::Unary clipping(float limit) {
  return [=](const Expr& x) { return limit > 0 ? clamp(x, -limit, limit) : x; };
}

template <class Options>
ops::Recurred float_lstm(const Layer& layer, const Tensor& x, const LstmInputs& at, const Options& options) {
  const Shape state_shape = matrix(layer, at.state_weights() + kForget).shape();
  const Expr& cells = state_shape[0];
  const Tensor biases = stacked(layer, at.biases(), {cells});
  const ops::Unary activation = activation_function(options.activation());
  ops::LstmCell cell{.gate = ir::sigmoid,
                     .candidate = activation,
                     .output = activation,
                     .clip = clipping(options.cell_clip())};
  if (layer.has_input(at.peepholes() + kForget))
    cell.peepholes = stacked(layer, at.peepholes(), {cells}, std::array{0, 2, 1});
  if (layer.has_input(at.norms + kForget)) {
    cell.normalize = [&](int gate, const Tensor& sums) {
      const Tensor scale =
          layer.floats(at.norms + (layer.has_input(at.norms + kGates[gate]) ? kGates[gate] : kForget));
      return ops::scale_and_shift(ops::standardize(sums, {1}, 1e-8).result, scale,
                                  ops::slice(biases, 0, gate * cells, (gate + 1) * cells));
    };
  }
  if (layer.has_input(at.projection())) {
    ops::require_shape(layer.input(at.projection()), {state_shape[1], cells}, "the projection");
    cell.project = [&](const Tensor& hidden) {
      const Tensor bias = layer.has_input(at.projection() + 1) ? layer.input(at.projection() + 1) : Tensor();
      const Tensor sums = ops::matmul(hidden, transposed_matrices(matrix(layer, at.projection())));
      return ops::map(finish_floats(sums, bias, schema::Activation::NONE),
                      clipping(options.projection_clip()));
    };
  } else {
    ops::require_shape(layer.input(at.state_weights() + kForget), {cells, cells}, "a gate's tensor");
  }
  const Tensor no_bias = zeros(layer, biases.shape());
  const Outputs state = {state_of(layer, at.hidden, x, state_shape[1]), state_of(layer, at.cell(), x, cells)};
  ops::require_same_type({x, state[0], state[1]});
  return ops::lstm({x,
                    stacked(layer, at.weights, {cells, x.dim(2)}),
                    stacked(layer, at.state_weights(), state_shape),
                    cell.normalize ? no_bias : biases,
                    no_bias,
                    state,
                    {},
                    at.reverse},
                   cell);
}

ops::QuantizedWeights integer_gates(const Layer& layer, int first, const Shape& shape,
                                    std::optional<int> biases) {
  ops::QuantizedWeights all;
  Outputs matrices;
  Outputs offsets;
  for (const int gate : kGates) {
    const ops::QuantizedWeights one = layer.weights(first + gate, layer.input(first + gate, {DType::I8}));
    ops::require_shape(one.tensor, shape, "a gate's tensor");
    if (one.scales.size() > 1 || one.zero_point != 0)
      ops::unsupported("a gate with several scales or a zero point");
    all.scales.push_back(one.scales.front());
    matrices.push_back(one.tensor);
    if (biases) offsets.push_back(layer.input(*biases + gate));
    if (biases) ops::require_shape(offsets.back(), {shape[0]}, "a gate's bias");
  }
  all.tensor = transposed_matrices(ops::concat(matrices, 0));
  if (biases) all.bias = ops::concat(offsets, 0);
  return all;
}

template <class Options>
ops::Recurred integer_lstm(const Layer& layer, const Tensor& x, const LstmInputs& at,
                           const Options& options) {
  if (!layer.has_input(at.weights) || layer.has_input(at.peepholes() + kForget) ||
      layer.has_input(at.projection()) || layer.has_input(at.norms + kForget) ||
      options.activation() != schema::Activation::TANH || at.reverse) {
    ops::unsupported(
        "an integer LSTM with coupled gates, peepholes, a projection, layer norms, two directions or no "
        "tanh");
  }
  ops::require_rank(layer.input(at.weights), 2, "a gate's tensor");
  const Expr& cells = layer.input(at.weights).dim(0);
  layer.input(at.hidden, {x.dtype()});
  layer.input(at.cell(), {DType::I16});
  const auto state = [&](int position) {
    return ops::Quantized{state_of(layer, position, x, cells), layer.quantized(position).encoding};
  };
  return ops::quantized_lstm({{x, layer.quantized().encoding},
                              integer_gates(layer, at.weights, {cells, x.dim(2)}, at.biases()),
                              integer_gates(layer, at.state_weights(), {cells, cells}, {}),
                              state(at.hidden),
                              state(at.cell()),
                              options.cell_clip()});
}

template <class Options>
Tensor lstm(const Layer& layer, const Sequence& sequence, const LstmInputs& at, const Options& options) {
  const Tensor x = sequence.from_stored(layer.input(0, {DType::F32, DType::I8, DType::I16}));
  const ops::Recurred result =
      layer.is_quantized() ? integer_lstm(layer, x, at, options) : float_lstm(layer, x, at, options);
  update(layer, at.hidden, result.state[0]);
  update(layer, at.cell(), result.state[1]);
  return sequence.to_stored(result.sequence);
}

Tensor rnn_step(const Layer& layer) {
  return rnn(layer, {layer, true}, 1, layer.options<schema::Rnn>().activation());
}

Tensor rnn_sequence(const Layer& layer) {
  const auto& options = layer.options<schema::SequenceRnn>();
  return rnn(layer, {layer, options.time_major()}, 1, options.activation());
}

Tensor lstm_step(const Layer& layer) {
  const auto& options = layer.options<schema::Lstm>();
  if (options.is_basic()) ops::unsupported("the basic kernel");
  return lstm(layer, {layer, true}, {}, options);
}

Tensor lstm_sequence(const Layer& layer) {
  const auto& options = layer.options<schema::SequenceLstm>();
  if (options.has_diagonal_weights()) ops::unsupported("a diagonal matrix of weights");
  return lstm(layer, {layer, options.time_major()}, {}, options);
}

/// `auxiliary` is the position of an input that stacked layers may have.
Outputs both_directions(const Layer& layer, int auxiliary, bool merged, const Outputs& results) {
  if (layer.has_input(auxiliary)) ops::unsupported("an auxiliary input");
  return merged ? Outputs{ops::concat(results, results[0].rank() - 1)} : results;
}

Outputs bidirectional_rnn(const Layer& layer) {
  const auto& options = layer.options<schema::BidirectionalRnn>();
  const Sequence sequence(layer, options.time_major());
  return both_directions(
      layer, 9, options.merge_outputs(),
      {rnn(layer, sequence, 1, options.activation()), rnn(layer, sequence, 5, options.activation(), true)});
}

Outputs bidirectional_lstm(const Layer& layer) {
  const auto& options = layer.options<schema::BidirectionalLstm>();
  const Sequence sequence(layer, options.time_major());
  const int none = layer.input_count();
  return both_directions(
      layer, 39, options.merge_outputs(),
      {lstm(layer, sequence, {1, 35, none}, options), lstm(layer, sequence, {18, 37, none, true}, options)});
}

Tensor svdf(const Layer& layer) {
  const auto& options = layer.options<schema::Svdf>();
  const Tensor bias = layer.has_input(3) ? layer.input(3) : Tensor();
  if (!layer.is_quantized()) {
    const auto [sums, history] = ops::svdf(layer.floats(), transposed_matrices(matrix(layer, 1)),
                                           matrix(layer, 2), layer.floats(4), options.rank());
    layer.update_input(4, history);
    return ops::map(bias.defined() ? ops::add_bias(sums, bias) : sums,
                    activation_function(options.activation()));
  }
  // Neither TFLite nor TFLite Micro applies the activation to integers.
  layer.input(4, {DType::I8, DType::I16});
  const auto [result, history] = ops::quantized_svdf(
      layer.quantized(), layer.weights(1, transposed_matrices(layer.input(1))),
      layer.weights(2, layer.input(2), bias), layer.quantized(4), options.rank(), layer.output_encoding());
  layer.update_input(4, history);
  return result;
}

}  // namespace

OperatorTable recurrent_operators() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {bidirectional_lstm, "float activations; no auxiliary input"}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {bidirectional_rnn, "no auxiliary input"}},
      {"LSTM", {lstm_step, "no basic kernel; integers only as for `UNIDIRECTIONAL_SEQUENCE_LSTM`"}},
      {"RNN", rnn_step},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM",
       {lstm_sequence, "with integers, no coupled gates, peepholes, projection or layer norms"}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence},
  };
}

}  // namespace ingot::import::tflite
