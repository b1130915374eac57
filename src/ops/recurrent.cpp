// The inputs of all steps are projected by one matrix product, so the loop holds only the state's.
#include "ops/recurrent.h"

#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

using State = std::vector<Tensor>;

Tensor project(const Tensor& x, const Tensor& weights) { return matmul(x, transpose(weights, {1, 0})); }

/// The element of a [batch, gates * hidden] tensor for one gate.
Expr gate_of(const Recurrent& layer, const Tensor& gates, int gate, const Indices& i) {
  return gates({i[0], gate * layer.state.back().dim(1) + i[1]});
}

Tensor both_biases(const Recurrent& layer) { return map(layer.input_bias, layer.state_bias, std::plus()); }

void require_valid_lengths(const Tensor& lengths, const Expr& steps) {
  const auto is_valid = [&](const Indices&, const Indices& r) {
    const Expr length = ir::cast(DType::I64, lengths(r));
    return (length >= 0) & (length <= ir::cast(DType::I64, steps));
  };
  check_at_run_time(lengths.graph().reduce({}, ir::Op::And, lengths.shape(), is_valid),
                    "a sequence's length is negative, or more than its steps");
}

Recurred recur(const Recurrent& layer, const Tensor& bias, const Cell& cell) {
  return scan(layer, add_bias(project(layer.x, layer.input_weights), bias), cell);
}

}  // namespace

Recurred scan(const Recurrent& layer, const Tensor& inputs, const Cell& cell) {
  ir::Graph& graph = inputs.graph();
  const Expr& steps = inputs.dim(0);
  if (layer.lengths.defined()) require_valid_lengths(layer.lengths, steps);
  const auto step = [&](const Expr& iteration, const State& state) {
    const Expr time = layer.reverse ? steps - 1 - iteration : iteration;
    const Tensor input = slice_at(inputs, 0, time);
    const State next = cell(input, state);
    if (!layer.lengths.defined()) return ir::Graph::Iteration{next, {next[0]}};
    const auto while_running = [&](const Tensor& value, const ir::ElementFunction& afterwards) {
      return graph.compute(value.shape(), [&](const Indices& i) {
        const Expr length = layer.lengths({i[0]});
        return select(ir::cast(length.dtype(), time) < length, value(i), afterwards(i));
      });
    };
    const auto zero = [&](const Indices&) { return ir::int_const(input.dtype(), 0); };
    ir::Graph::Iteration masked{{}, {while_running(next[0], zero)}};
    for (size_t k = 0; k < state.size(); ++k) masked.carried.push_back(while_running(next[k], state[k]));
    return masked;
  };
  if (steps.is(1)) {
    const ir::Graph::Iteration only = step(0, layer.state);
    return {unsqueeze(only.stacked[0], {0}), only.carried};
  }
  const State results = graph.loop(steps, {}, layer.state, step);
  return {layer.reverse ? reverse(results.back(), 0) : results.back(), {results.begin(), results.end() - 1}};
}

Recurred rnn(const Recurrent& layer, const Unary& activation) {
  return recur(layer, both_biases(layer), [&](const Tensor& input, const State& state) {
    return State{map(map(project(state[0], layer.state_weights), input, std::plus()), activation)};
  });
}

Recurred gru(const Recurrent& layer, const GruCell& cell) {
  ir::Graph& graph = layer.x.graph();
  const Expr& hidden = layer.state[0].dim(1);
  const auto through_gates = [&](const Tensor& x, int first, int end) {
    const auto rows = [&](const Tensor& all) { return slice(all, 0, first * hidden, end * hidden); };
    return add_bias(project(x, rows(layer.state_weights)), rows(layer.state_bias));
  };
  return recur(layer, layer.input_bias, [&](const Tensor& input, const State& state) {
    const Tensor& h = state[0];
    const Tensor products = through_gates(h, 0, cell.resets_after_product ? 3 : 2);
    const auto opening = [&](int gate, const Indices& i) {
      return cell.gate(gate_of(layer, input, gate, i) + gate_of(layer, products, gate, i));
    };
    Tensor recalled = graph.compute(h.shape(), [&](const Indices& i) {
      return opening(1, i) * (cell.resets_after_product ? gate_of(layer, products, 2, i) : h(i));
    });
    if (!cell.resets_after_product) recalled = through_gates(recalled, 2, 3);
    return State{graph.compute(h.shape(), [&](const Indices& i) {
      const Expr update = opening(0, i);
      return (1 - update) * cell.candidate(gate_of(layer, input, 2, i) + recalled(i)) + update * h(i);
    })};
  });
}

Recurred lstm(const Recurrent& layer, const LstmCell& cell) {
  ir::Graph& graph = layer.x.graph();
  return recur(layer, both_biases(layer), [&](const Tensor& input, const State& state) {
    const Tensor sums = map(project(state[0], layer.state_weights), input, std::plus());
    const auto total = [&](int gate, const Tensor& seen, const Indices& i) {
      const auto element = [&](const Indices& at) {
        const Expr sum = gate_of(layer, sums, gate, at);
        const bool peeps = cell.peepholes.defined() && gate < 3;
        return peeps ? sum + cell.peepholes({gate * seen.dim(1) + at[1]}) * seen(at) : sum;
      };
      return cell.normalize ? cell.normalize(gate, graph.compute(seen.shape(), element))(i) : element(i);
    };
    const Tensor& old = state[1];
    const Tensor memory = graph.compute(old.shape(), [&](const Indices& i) {
      const Expr taken = cell.gate(total(0, old, i));
      const Expr kept = cell.coupled ? 1 - taken : cell.gate(total(2, old, i));
      return cell.clip(kept * old(i) + taken * cell.candidate(total(3, old, i)));
    });
    const Tensor h = graph.compute(old.shape(), [&](const Indices& i) {
      return cell.gate(total(1, memory, i)) * cell.output(memory(i));
    });
    return State{cell.project ? cell.project(h) : h, memory};
  });
}

}  // namespace ingot::ops
