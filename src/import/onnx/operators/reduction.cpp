#include "ops/reduction.h"

#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/scalar.h"

namespace ingot::import::onnx {
namespace {

using ir::Op;
using ops::Axes;
using AxesFunction = Tensor (*)(const Tensor&, const Axes&);

constexpr std::string_view kKnownAxes = "the axes must be known";
constexpr std::string_view kFloatsAndKnownAxes = "floats only; the axes must be known";
constexpr int kAxesAsInput = 18;
constexpr int kAxesAsInputOfSum = 13;

Tensor sum(const Tensor& x, const Axes& axes) { return ops::reduce(x, Op::Add, axes); }
Tensor product(const Tensor& x, const Axes& axes) { return ops::reduce(x, Op::Mul, axes); }
Tensor mean(const Tensor& x, const Axes& axes) { return ops::mean(x, axes); }
Tensor sum_of_sizes(const Tensor& x, const Axes& axes) { return ops::reduce(x, Op::Add, axes, ir::abs); }
Tensor sum_of_squares(const Tensor& x, const Axes& axes) {
  return ops::reduce(x, Op::Add, axes, [](const Expr& value) { return value * value; });
}
Tensor length(const Tensor& x, const Axes& axes) { return ops::map(sum_of_squares(x, axes), ir::sqrt); }
Tensor log_sum(const Tensor& x, const Axes& axes) { return ops::map(sum(x, axes), ir::log); }
Tensor largest(const Tensor& x, const Axes& axes) {
  return ops::reduce(x, x.dtype() == DType::Bool ? Op::Or : Op::Max, axes);
}
Tensor smallest(const Tensor& x, const Axes& axes) {
  return ops::reduce(x, x.dtype() == DType::Bool ? Op::And : Op::Min, axes);
}

Operator reduction(Tensor (Node::*accessor)(int), AxesFunction function, int axes_as_input = kAxesAsInput) {
  return [=](Node& node) {
    const Tensor x = (node.*accessor)(0);
    Axes axes = ops::to_axes(node.moved_list("axes", axes_as_input, 1).value_or(Integers()), x.rank());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = ops::axis_range(0, x.rank());
    const Tensor result = function(x, axes);
    return node.flag("keepdims", true) ? result : ops::squeeze(result, axes);
  };
}

Operator position_of(Op extreme) {
  return [=](Node& node) {
    const Tensor x = node.number(0);
    const int axis = node.axis(x.rank(), 0);
    const Tensor result =
        ops::position_of(extreme, x, axis, node.flag("select_last_index") ? ops::Tie::Last : ops::Tie::First);
    return node.flag("keepdims", true) ? result : ops::squeeze(result, {axis});
  };
}

Operator cumulative(Op reducer) {
  return [=](Node& node) {
    const Tensor x = node.number(0);
    const Integers axis = node.known_integers(1);
    if (axis.size() != 1) refuse("it needs one axis, but has {}", axis.size());
    return ops::cumulative(x, reducer, ops::to_axis(axis[0], x.rank()),
                           {node.flag("exclusive"), node.flag("reverse")});
  };
}

Tensor log_cum_sum_exp(Node& node) {
  const Tensor x = node.real(0);
  return ops::running(x, ops::log_add_exp, ir::lowest(x.dtype()), node.axis(x.rank(), 0), {});
}

/// Before opset 13, a row is everything from the axis on.
Operator by_rows(AxesFunction function) {
  return [=](Node& node) {
    const Tensor x = node.real(0);
    const int axis = node.axis(x.rank(), node.opset() < 13 ? 1 : -1);
    return function(x, ops::axis_range(axis, node.opset() < 13 ? x.rank() : axis + 1));
  };
}

Tensor hardmax(const Tensor& x, const Axes& axes) {
  const int axis = axes.front();
  const Expr row = ir::element_count(ops::part(x.shape(), axis, axes.back() + 1));
  const Tensor rows = ops::reshape(
      x, ops::join({ops::part(x.shape(), 0, axis), {row}, ops::tail(x.shape(), axes.back() + 1)}));
  const Tensor best = ops::squeeze(ops::position_of(Op::Max, rows, axis, ops::Tie::First), {axis});
  return ops::reshape(ops::one_hot(best, axis, row, ir::int_const(x.dtype(), 0), ir::int_const(x.dtype(), 1)),
                      x.shape());
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"ReduceSum", {reduction(&Node::number, sum, kAxesAsInputOfSum), kKnownAxes}},
      {"ReduceProd", {reduction(&Node::number, product), kKnownAxes}},
      {"ReduceMean", {reduction(&Node::number, mean), kKnownAxes}},
      {"ReduceMax", {reduction(&Node::operand, largest), kKnownAxes}},
      {"ReduceMin", {reduction(&Node::operand, smallest), kKnownAxes}},
      {"ReduceSumSquare", {reduction(&Node::number, sum_of_squares), kKnownAxes}},
      {"ReduceL1", {reduction(&Node::number, sum_of_sizes), kKnownAxes}},
      {"ReduceL2", {reduction(&Node::real, length), kFloatsAndKnownAxes}},
      {"ReduceLogSum", {reduction(&Node::real, log_sum), kFloatsAndKnownAxes}},
      {"ReduceLogSumExp", {reduction(&Node::real, ops::log_sum_exp), kFloatsAndKnownAxes}},
      {"ArgMax", position_of(Op::Max)},
      {"ArgMin", position_of(Op::Min)},
      {"CumSum", {cumulative(Op::Add), "the axis must be known"}},
      {"CumProd", {cumulative(Op::Mul), "the axis must be known"}},
      {"LogCumSumExp", log_cum_sum_exp},
      {"Softmax", by_rows(ops::softmax)},
      {"LogSoftmax", by_rows(ops::log_softmax)},
      {"Hardmax", by_rows(hardmax)},
  };
}

}  // namespace ingot::import::onnx
