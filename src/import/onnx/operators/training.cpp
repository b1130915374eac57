// Losses, and the optimisers of ai.onnx.preview.training.
#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace ingot::import::onnx {
namespace {

/// Of log-probabilities along axis 1, the labels in input 1 and the weights in input 2.
Tensor likelihood_loss(Node& node, const Tensor& x) {
  ops::require_min_rank(x, 2, "the input");
  const Tensor labels = node.whole(1);
  ops::require_shape(labels, ops::join({{x.dim(0)}, ops::tail(x.shape(), 2)}), "the tensor of labels");
  const auto is_ignored = [&](const Expr& label) {
    return node.has("ignore_index") ? equal(ir::cast(DType::I64, label), node.wide_integer("ignore_index"))
                                    : ir::bool_const(false);
  };
  const Tensor classes =
      ops::map(labels, [&](const Expr& label) { return select(is_ignored(label), 0, label); });
  const Tensor chosen =
      ops::squeeze(ops::gather_elements(x, ops::unsqueeze(classes, {1}), 1, node.known()), {1});
  const Tensor table = node.has_input(2) ? ops::cast(x.dtype(), node.real(2)) : Tensor();
  if (table.defined()) ops::require_shape(table, {x.dim(1)}, "the list of weights");
  const Tensor weights = node.graph().compute(labels.shape(), [&](const Indices& i) {
    const Expr weight =
        table.defined() ? table({ops::safe_index(classes(i), x.dim(1))}) : ir::int_const(x.dtype(), 1);
    return select(is_ignored(labels(i)), 0, weight);
  });
  const Tensor losses =
      ops::map(labels, chosen, weights, [&](const Expr& label, const Expr& value, const Expr& weight) {
        return select(is_ignored(label), 0, -value * weight);
      });
  const auto averages =
      node.choice<std::optional<bool>>("reduction", {{"mean", true}, {"sum", false}, {"none", std::nullopt}});
  if (!averages) return losses;
  const auto total = [](const Tensor& all) {
    return ops::reshape(ops::reduce(all, ir::Op::Add, ops::axis_range(0, all.rank())), {});
  };
  return *averages ? ops::map(total(losses), total(weights), std::divides()) : total(losses);
}

Outputs cross_entropy_loss(Node& node) {
  const Tensor scores = node.real(0);
  const Tensor logarithms = ops::log_softmax(scores, {ops::to_axis(1, scores.rank())});
  return {likelihood_loss(node, logarithms), logarithms};
}

/// One element of a tensor that is being optimised.
struct Step {
  Expr rate;
  Expr count;
  Expr value;
  Expr gradient;  ///< with the regulariser's
  std::vector<Expr> history;
};
/// Gives the new value, and then the new history.
using Optimizer = std::vector<Expr> (*)(Node&, const Step&);

/// After the rate and the count, the inputs are all the values, all the gradients, and each kind of history.
Operator optimizer(int histories, Optimizer update) {
  return [=](Node& node) {
    const int count = (node.input_count() - 2) / (2 + histories);
    if (count < 1) refuse("it has no tensor to optimise");
    Outputs outputs(static_cast<size_t>(count) * (1 + histories));
    for (int k = 0; k < count; ++k) {
      const Tensor x = node.real(2 + k);
      std::vector<Tensor> operands;
      for (int kind = 1; kind < 2 + histories; ++kind)
        operands.push_back(
            ops::broadcast_to(ops::cast(x.dtype(), node.real(2 + kind * count + k)), x.shape()));
      for (int kind = 0; kind <= histories; ++kind) {
        outputs[kind * count + k] = node.graph().compute(x.shape(), [&](const Indices& i) {
          Step step{ir::cast(x.dtype(), node.scalar(0)), ir::cast(x.dtype(), node.scalar(1)), x(i),
                    x(i) * node.real_attribute("norm_coefficient", 0) + operands[0](i)};
          for (const Tensor& history : std::span(operands).subspan(1)) step.history.push_back(history(i));
          return update(node, step)[kind];
        });
      }
    }
    return outputs;
  };
}

std::vector<Expr> adagrad(Node& node, const Step& step) {
  const Expr rate = step.rate / (step.count * node.real_attribute("decay_factor", 0) + 1);
  const Expr squares = step.history[0] + step.gradient * step.gradient;
  return {step.value - rate * step.gradient / (sqrt(squares) + node.real_attribute("epsilon", 1e-6)),
          squares};
}

std::vector<Expr> momentum(Node& node, const Step& step) {
  const double alpha = node.real_attribute("alpha");
  const Expr velocity = step.history[0] * alpha +
                        select(step.count > 0, step.gradient * node.real_attribute("beta"), step.gradient);
  const bool looks_ahead = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  return {step.value - step.rate * (looks_ahead ? step.gradient + velocity * alpha : velocity), velocity};
}

std::vector<Expr> adam(Node& node, const Step& step) {
  const double alpha = node.real_attribute("alpha", 0.9);
  const double beta = node.real_attribute("beta", 0.999);
  const Expr mean = step.history[0] * alpha + step.gradient * (1 - alpha);
  const Expr squares = step.history[1] * beta + step.gradient * step.gradient * (1 - beta);
  const Expr correction =
      select(step.count > 0, sqrt(1 - ir::pow(beta, step.count)) / (1 - ir::pow(alpha, step.count)), 1);
  const Expr moved =
      step.value - step.rate * correction * mean / (sqrt(squares) + node.real_attribute("epsilon", 1e-6));
  return {moved * (1 - node.real_attribute("norm_coefficient_post", 0)), mean, squares};
}

}  // namespace

OperatorTable training_operators() {
  return {
      {"NegativeLogLikelihoodLoss", [](Node& node) { return likelihood_loss(node, node.real(0)); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
      {"ai.onnx.preview.training.Adagrad", optimizer(1, adagrad)},
      {"ai.onnx.preview.training.Momentum", optimizer(1, momentum)},
      {"ai.onnx.preview.training.Adam", optimizer(2, adam)},
  };
}

}  // namespace ingot::import::onnx
