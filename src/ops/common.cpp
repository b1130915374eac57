#include "ops/common.h"

#include <algorithm>
#include <numeric>

#include "ops/facts.h"

namespace ingot::ops {
namespace {

struct Factors {
  int64_t constant = 1;
  std::vector<Expr> symbolic;

  void multiply(const Expr& factor) {
    if (const auto value = factor.as_int()) {
      constant *= *value;
    } else if (factor.op() == ir::Op::Mul) {
      for (const Expr& operand : factor.args()) multiply(operand);
    } else {
      symbolic.push_back(factor);
    }
  }
};

}  // namespace

void require(ir::Graph& graph, const Expr& condition, std::string_view complaint) {
  Expr open = given_facts(graph, condition);
  if (open.is(0)) refuse("{}", complaint);
  if (open.is(1)) return;
  check_at_run_time(graph.compute({}, [&](const Indices&) { return open; }), complaint);
  assume(graph, open);
}

void check_at_run_time(const Tensor& condition, std::string_view complaint) {
  ir::Graph& graph = condition.graph();
  graph.checks.push_back(
      {condition.id(), fmt::format("node '{}': {}", fmt::join(graph.current_layers, ", "), complaint)});
}

void require_valid(const Shape& shape) {
  if (shape.size() > kMaxRank)
    unsupported("a tensor of {} dimensions (the limit is {})", shape.size(), kMaxRank);
  double elements = 1;
  for (const Expr& dimension : shape) {
    const int64_t size = dimension.as_int().value_or(1);
    if (dimension.bounds().max < 0) refuse("the shape {} has a negative dimension", ir::to_string(shape));
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
    if (size > kMaxDimension || elements > kMaxElements) {
      refuse("the shape {} is too large", ir::to_string(shape));
    }
  }
}

void require_rank(const Tensor& x, int rank, std::string_view role) {
  if (x.rank() != rank) refuse("{} has shape {}, but needs rank {}", role, ir::to_string(x.shape()), rank);
}

void require_min_rank(const Tensor& x, int rank, std::string_view role) {
  if (x.rank() < rank)
    refuse("{} has shape {}, but needs rank {} or more", role, ir::to_string(x.shape()), rank);
}

void require_shape(const Tensor& x, const Shape& shape, std::string_view role) {
  if (x.shape() == shape) return;
  const std::string complaint =
      fmt::format("{} has shape {}, but needs {}", role, ir::to_string(x.shape()), ir::to_string(shape));
  if (x.shape().size() != shape.size()) refuse("{}", complaint);
  for (int axis = 0; axis < x.rank(); ++axis) require(x.graph(), equal(x.dim(axis), shape[axis]), complaint);
}

void require_same_type(const std::vector<Tensor>& operands) {
  for (const Tensor& operand : operands) {
    if (operand.dtype() != operands.front().dtype()) {
      refuse("operands of types {} and {} are mixed", name_of(operands.front().dtype()),
             name_of(operand.dtype()));
    }
  }
}

DType accumulator_for(const Tensor& x, const Tensor& weights) {
  if ((x.dtype() == DType::I8 || x.dtype() == DType::U8) &&
      (weights.dtype() == DType::I8 || weights.dtype() == DType::I16)) {
    return DType::I32;
  }
  if (x.dtype() == DType::I16 && (weights.dtype() == DType::I8 || weights.dtype() == DType::I16))
    return DType::I64;
  require_same_type({x, weights});
  return x.dtype();
}

int64_t fixed(const Expr& dimension, std::string_view role) {
  const auto size = dimension.as_int();
  if (!size) unsupported("leaving {} open (it is {}; --input-shapes can fix it)", role, to_string(dimension));
  return *size;
}

int to_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("there is no axis {} in a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes to_axes(const std::vector<int64_t>& axes, int rank) {
  Axes result;
  for (const int64_t axis : axes) {
    if (has_axis(result, to_axis(axis, rank))) refuse("axis {} is named twice", axis);
    result.push_back(to_axis(axis, rank));
  }
  return result;
}

Axes axis_range(int begin, int end) {
  Axes axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

bool has_axis(const Axes& axes, int axis) { return std::ranges::find(axes, axis) != axes.end(); }

Fraction ratio_of(const Shape& above, const Shape& below) {
  Factors top;
  Factors bottom;
  for (const Expr& dimension : above) top.multiply(dimension);
  for (const Expr& dimension : below) bottom.multiply(dimension);
  const int64_t common = std::max<int64_t>(std::gcd(top.constant, bottom.constant), 1);
  Fraction ratio{top.constant / common, bottom.constant / common};
  for (const Expr& factor : top.symbolic) {
    if (const auto match = std::ranges::find(bottom.symbolic, factor); match != bottom.symbolic.end()) {
      bottom.symbolic.erase(match);
    } else {
      ratio.numerator = ratio.numerator * factor;
    }
  }
  ratio.denominator = ratio.denominator * ir::element_count(bottom.symbolic);
  return ratio;
}

Indices part(const Indices& list, int begin, int end) { return {list.begin() + begin, list.begin() + end}; }

Indices tail(const Indices& list, int begin) { return {list.begin() + begin, list.end()}; }

Indices join(std::initializer_list<Indices> lists) {
  Indices joined;
  for (const Indices& list : lists) joined.insert(joined.end(), list.begin(), list.end());
  return joined;
}

Indices replaced(Indices list, int position, const Expr& value) {
  list.at(position) = value;
  return list;
}

}  // namespace ingot::ops
