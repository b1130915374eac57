#include "ops/recurrent.h"

#include "import/onnx/activations.h"
#include "import/onnx/operators.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

using Activations = std::vector<ops::Unary>;
using Names = std::vector<std::string>;

// The positions of the inputs.
constexpr int kX = 0;
constexpr int kInputWeights = 1;
constexpr int kStateWeights = 2;
constexpr int kBiases = 3;
constexpr int kLengths = 4;
constexpr int kFirstState = 5;
constexpr int kPeepholes = 7;

/// Those of each direction. `clip` limits what the gates are given, but not an LSTM's cell.
std::vector<Activations> activations_of(Node& node, const Names& defaults, size_t directions) {
  const Names names = node.has("activations") ? node.texts("activations") : Names();
  const size_t count = defaults.size() * directions;
  // An RNN's default names two, whatever its direction.
  if (!names.empty() && names.size() != count && !(count == 1 && names.size() == 2))
    refuse("it has {} activations, but needs {}", names.size(), count);
  Parameters alphas = Parameters::listed(node, "activation_alpha");
  Parameters betas = Parameters::listed(node, "activation_beta");
  const double limit = node.real_attribute("clip", std::numeric_limits<double>::infinity());
  std::vector<Activations> all(directions);
  for (size_t k = 0; k < count; ++k) {
    const size_t role = k % defaults.size();
    ops::Unary function = activation_of(names.empty() ? defaults[role] : names[k], alphas, betas);
    if (role < 2) function = [function, limit](const Expr& x) { return function(clamp(x, -limit, limit)); };
    all[k / defaults.size()].push_back(function);
  }
  return all;
}

/// An input that has one part for each direction along its first axis; zeros if it is optional and left out.
Tensor part_of(Node& node, int position, const Shape& shape, int direction, bool batch_first = false) {
  const Tensor x = node.real(kX);
  if (position > kStateWeights && !node.has_input(position))
    return node.graph().compute(ops::tail(shape, 1),
                                [&](const Indices&) { return ir::int_const(x.dtype(), 0); });
  const Tensor all = batch_first ? ops::transpose(node.real(position), {1, 0, 2}) : node.real(position);
  ops::require_same_type({x, all});
  ops::require_shape(all, shape, fmt::format("input {}", position));
  return node.graph().compute(ops::tail(shape, 1),
                              [&](const Indices& i) { return all(ops::join({{direction}, i})); });
}

struct Kind {
  int gates;
  int states;
  Names activations;
};
using Layer =
    std::function<ops::Recurred(const ops::Recurrent&, const Activations&, int directions, int direction)>;

Outputs recurrent(Node& node, const Kind& kind, const Layer& run) {
  const auto reversals = node.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const int directions = static_cast<int>(reversals.size());
  const bool batch_first = node.flag("layout");
  ops::require_rank(node.real(kX), 3, "the input");
  ops::require_rank(node.real(kStateWeights), 3, "the tensor of recurrence weights");
  const Tensor x = batch_first ? ops::transpose(node.real(kX), {1, 0, 2}) : node.real(kX);
  const int64_t hidden =
      node.integer("hidden_size", ops::fixed(node.real(kStateWeights).dim(2), "the hidden size"));
  const int64_t width = kind.gates * hidden;
  const std::vector<Activations> activations = activations_of(node, kind.activations, directions);
  const Tensor lengths = node.has_input(kLengths) ? node.whole(kLengths) : Tensor();
  if (lengths.defined()) ops::require_shape(lengths, {x.dim(1)}, "the list of lengths");
  ops::require_rank(node.real(kInputWeights), 3, "the weight tensor");

  std::vector<std::vector<Tensor>> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const auto biases =
        ops::split(part_of(node, kBiases, {directions, 2 * width}, direction), 0, {width, width});
    ops::Recurrent layer{
        .x = x,
        .input_weights =
            part_of(node, kInputWeights, {directions, width, node.real(kInputWeights).dim(2)}, direction),
        .state_weights = part_of(node, kStateWeights, {directions, width, hidden}, direction),
        .input_bias = biases[0],
        .state_bias = biases[1],
        .lengths = lengths,
        .reverse = reversals[direction]};
    for (int k = 0; k < kind.states; ++k)
      layer.state.push_back(
          part_of(node, kFirstState + k, {directions, x.dim(1), hidden}, direction, batch_first));
    const ops::Recurred result = run(layer, activations[direction], directions, direction);
    parts[0].push_back(ops::unsqueeze(result.sequence, {1}));
    for (int k = 0; k < kind.states; ++k) parts[1 + k].push_back(ops::unsqueeze(result.state[k], {0}));
  }
  Outputs outputs;
  for (const std::vector<Tensor>& of_directions : parts) {
    const bool is_sequence = outputs.empty();
    const Tensor joined = ops::concat(of_directions, is_sequence ? 1 : 0);
    const ops::Axes order = is_sequence ? ops::Axes{2, 0, 1, 3} : ops::Axes{1, 0, 2};
    outputs.push_back(batch_first ? ops::transpose(joined, order) : joined);
  }
  return outputs;
}

Outputs rnn(Node& node) {
  return recurrent(node, {1, 1, {"Tanh"}}, [](const ops::Recurrent& layer, const Activations& f, int, int) {
    return ops::rnn(layer, f[0]);
  });
}

Outputs gru(Node& node) {
  return recurrent(node, {3, 1, {"Sigmoid", "Tanh"}},
                   [&](const ops::Recurrent& layer, const Activations& f, int, int) {
                     return ops::gru(layer, {f[0], f[1], node.integer("linear_before_reset", 0) != 0});
                   });
}

Outputs lstm(Node& node) {
  const auto run = [&](const ops::Recurrent& layer, const Activations& f, int directions, int direction) {
    const Shape shape = {directions, 3 * layer.state[0].dim(1)};
    const Tensor peepholes =
        node.has_input(kPeepholes) ? part_of(node, kPeepholes, shape, direction) : Tensor();
    return ops::lstm(layer, {f[0], f[1], f[2], peepholes, node.flag("input_forget")});
  };
  return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}}, run);
}

}  // namespace

OperatorTable recurrent_operators() { return {{"RNN", rnn}, {"GRU", gru}, {"LSTM", lstm}}; }

}  // namespace ingot::import::onnx
