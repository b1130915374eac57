// Recurrent layers, in one direction. Gates are stacked along the first axis of weights and biases.
#pragma once

#include "ops/elementwise.h"

namespace ingot::ops {

struct Recurrent {
  Tensor x;                   ///< [steps, batch, inputs]
  Tensor input_weights;       ///< [gates * hidden, inputs]
  Tensor state_weights;       ///< [gates * hidden, hidden]
  Tensor input_bias;          ///< [gates * hidden]
  Tensor state_bias;          ///< the same
  std::vector<Tensor> state;  ///< each [batch, hidden]: the hidden state, and then an LSTM's cell
  Tensor lengths;             ///< [batch], if defined. Past its length, a row keeps its state and gives zeros
  bool reverse = false;
};

struct Recurred {
  Tensor sequence;  ///< [steps, batch, hidden]
  std::vector<Tensor> state;
};

/// The next state, from one step's share of the inputs, [batch, gates * hidden].
using Cell = std::function<std::vector<Tensor>(const Tensor& input, const std::vector<Tensor>& state)>;
/// Takes only the state, the lengths and the direction from `layer`. `inputs` have met their weights already.
Recurred scan(const Recurrent& layer, const Tensor& inputs, const Cell& cell);

Recurred rnn(const Recurrent& layer, const Unary& activation);

struct GruCell {
  Unary gate;
  Unary candidate;
  bool resets_after_product = false;
};
/// The gates are update, reset and candidate.
Recurred gru(const Recurrent& layer, const GruCell& cell);

struct LstmCell {
  Unary gate;
  Unary candidate;
  Unary output;
  Tensor peepholes;              ///< [3 * hidden], if defined
  bool coupled = false;          ///< whether it forgets as much as it takes in
  Unary clip = std::identity();  ///< of the cell
  /// If not empty: what a gate's sums go through before its activation, and what the hidden state comes out
  /// of.
  std::function<Tensor(int gate, const Tensor& sums)> normalize;
  std::function<Tensor(const Tensor& hidden)> project;
};
/// The gates are input, output, forget and candidate.
Recurred lstm(const Recurrent& layer, const LstmCell& cell);

}  // namespace ingot::ops
