#include "ops/sizes.h"

#include <algorithm>

#include "ir/kernel_builder.h"
#include "ir/rewrite.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace ingot::ops {
namespace {

using ir::Interval;
using ir::NodeKind;
using ir::Op;

/// How many nodes are looked through, for one element or its bounds.
constexpr int kEffort = 256;

bool is_formula(const ir::Node& node) {
  return node.kind == NodeKind::Reshape || node.kind == NodeKind::Concat ||
         (node.kind == NodeKind::Compute && !node.reduces());
}

Expr trace(const ir::Graph& graph, const Expr& expr, ir::KnownElements& known, int& effort) {
  return ir::rewrite(expr, [&](const Expr& x) {
    if (x.op() != Op::Read) return x;
    const ir::Node& node = graph[ir::tensor_of(x)];
    const auto at = ir::flatten(x.args(), node.shape).as_int();
    const auto count = ir::element_count(node.shape).as_int();
    if (!at || !count || *at < 0 || *at >= *count || *count > kMaxKnownElements) return x;
    if (const auto& elements = known.of(ir::tensor_of(x))) return ir::cast(x.dtype(), (*elements)[*at]);
    if (is_float(x.dtype()) || !is_formula(node) || --effort < 0) return x;
    return trace(graph, ir::element_of(graph, node, x.args()), known, effort);
  });
}

class BoundsFinder {
 public:
  explicit BoundsFinder(const ir::Graph& graph) : graph_(graph) {}

  Interval of(const Expr& expr) {
    return ir::rewrite(expr,
                       [&](const Expr& x) {
                         const bool is_bounded = x.op() == Op::Read && is_integer(x.dtype());
                         return is_bounded ? stand_in(x.dtype(), of(graph_[ir::tensor_of(x)])) : x;
                       })
        .bounds();
  }

 private:
  Expr stand_in(DType dtype, const Interval& bounds) {
    return ir::variable(fmt::format("any{}", stand_ins_++), dtype, bounds);
  }

  Interval of(const ir::Node& node) {
    const Interval any = ir::range_of(node.dtype);
    if (node.dtype == DType::U64 || --effort_ < 0) return any;
    if (is_formula(node)) return of(ir::element_of(graph_, node, node.axes()));
    if (node.kind == NodeKind::Constant && node.data.size() > 0) {
      Interval seen{any.max, any.min};
      for (int64_t k = 0; k < ir::element_count(node.shape).attribute(); ++k) {
        const int64_t element = ir::constant_element(node, k).attribute();
        seen = {std::min(seen.min, element), std::max(seen.max, element)};
      }
      return seen;
    }
    if (!node.reduces() || node.value != node.accumulator() || node.reducer == Op::Mul) return any;
    const Expr count = ir::element_count(node.reduction);
    Interval total = of(node.summand());
    if (node.reducer == Op::Add) {
      total = (stand_in(DType::Index, total) * count).bounds();
    } else if (count.bounds().min < 1) {
      (node.reducer == Op::Max ? total.min : total.max) = node.reducer == Op::Max ? any.min : any.max;
    }
    return any.contains(total) ? total : any;
  }

  const ir::Graph& graph_;
  int effort_ = kEffort;
  int stand_ins_ = 0;
};

}  // namespace

Expr traced_element(const Tensor& x, int64_t position, ir::KnownElements& known) {
  int effort = kEffort;
  return trace(x.graph(), x(ir::unflatten(position, x.shape())), known, effort);
}

bool is_plain_size(const Expr& value) {
  return !value.reads_memory() &&
         std::ranges::none_of(ir::subexpressions({value}), ir::is_float, &Expr::dtype);
}

Expr to_size(ir::Graph& graph, const Expr& value, Interval allowed, Outside outside) {
  const std::string complaint = fmt::format("a size is not from {} to {}", allowed.min, allowed.max);
  if (is_plain_size(value)) {
    Expr size = ir::cast(DType::Index, value);
    if (outside == Outside::IsClamped) return clamp(size, allowed.min, allowed.max);
    require(graph, (size >= allowed.min) & (size <= allowed.max), complaint);
    return size;
  }
  Expr wide = ir::cast(DType::I64, value);
  const Interval proved = BoundsFinder(graph).of(wide);
  if (!allowed.contains(proved)) {
    if (outside == Outside::IsClamped) {
      wide = clamp(wide, allowed.min, allowed.max);
    } else {
      require(graph, (wide >= allowed.min) & (wide <= allowed.max), complaint);
    }
  }
  for (const Expr& fact : graph.facts) {
    if (fact.op() == Op::Eq && fact.arg(0) == wide && is_plain_size(fact.arg(1)))
      return ir::cast(DType::Index, fact.arg(1));
  }
  const Interval bounds = {std::clamp(proved.min, allowed.min, allowed.max),
                           std::clamp(proved.max, allowed.min, allowed.max)};
  Expr size = graph.size_from(graph.compute({}, [&](const Indices&) { return wide; }), bounds);
  graph.facts.push_back(equal(wide, ir::cast(DType::I64, size)));
  return size;
}

Tensor positions_of_true(const Tensor& flags, ir::KnownElements& known) {
  ir::Graph& graph = flags.graph();
  const Expr& size = flags.dim(0);
  require(graph, size <= kMaxDimension, "there are too many elements");
  const int64_t most = std::clamp<int64_t>(size.bounds().max, 0, kMaxDimension);
  const Expr total = traced_element(reduce(cast(DType::I32, flags), Op::Add, {0}), 0, known);
  const Expr count = to_size(graph, total, {0, most}, Outside::IsClamped);
  ir::KernelBuilder kernel(graph, DType::I32, {count});
  const Expr found = kernel.mutable_variable("found", 0);
  const Expr next = kernel.mutable_variable("next", 0);
  // Each position is written, and kept only if its flag is true: there is no branch to mispredict.
  kernel.repeat_while(found < count, size, [&] {
    kernel.store(kernel.output(), {found}, next);
    kernel.assign(found, found + ir::cast(DType::Index, flags({next})));
    kernel.assign(next, next + 1);
  });
  return kernel.build("non_zero");
}

Tensor non_zero(const Tensor& x, ir::KnownElements& known) {
  ir::Graph& graph = x.graph();
  const Shape flat = {ir::element_count(x.shape())};
  const Tensor flags = cast(DType::Bool, x);
  // Old exporters spell a range as the non-zeros of a tensor of ones.
  const bool is_full = x.node().kind == NodeKind::Compute && x.node().value.is(1);
  const Tensor positions =
      is_full ? graph.compute(flat, [](const Indices& k) { return ir::cast(DType::I64, k[0]); })
              : positions_of_true(reshape(flags, flat), known);
  return graph.compute({x.rank(), positions.dim(0)}, [&](const Indices& i) {
    const Indices coordinates = ir::unflatten(ir::cast(DType::Index, positions({i[1]})), x.shape());
    Expr coordinate = coordinates.empty() ? 0 : coordinates[0];
    for (int axis = 1; axis < x.rank(); ++axis)
      coordinate = select(i[0] >= axis, coordinates[axis], coordinate);
    return ir::cast(DType::I64, coordinate);
  });
}

Tensor compress(const Tensor& x, const Tensor& keep, int axis, ir::KnownElements& known) {
  require_rank(keep, 1, "the condition");
  return take(x, axis, positions_of_true(slice(keep, 0, 0, x.dim(axis)), known));
}

}  // namespace ingot::ops
