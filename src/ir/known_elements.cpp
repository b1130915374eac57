// Shape arithmetic at import. A tensor made from constants alone is evaluated. One that depends on symbols is
// worked out element by element, with its integers lifted to Index so that the normal form applies to them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/evaluate.h"
#include "ir/extern.h"
#include "ir/loops.h"
#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

constexpr int64_t kMostSymbolicElements = 4096;

bool is_lifted(const Expr& x) {
  return x.is_const() || (x.op() == Op::Cast && x.arg(0).dtype() == DType::Index);
}

/// A size that a model holds as an int32 is taken to fit in one.
Expr as_index(const Expr& x) {
  return x.op() == Op::Cast && x.arg(0).dtype() == DType::Index ? x.arg(0) : cast(DType::Index, x);
}

/// A float that holds a whole number made from sizes, as in floor(height * 2.0), is taken to hold it exactly.
std::optional<Expr> as_whole(const Expr& x);

/// A whole number divided by a constant, or times one with few binary places.
std::optional<std::pair<Expr, int64_t>> as_fraction(const Expr& x) {
  constexpr int64_t kScale = 1024;
  if (const std::optional<Expr> whole = as_whole(x)) return {{*whole, 1}};
  if ((x.op() != Op::Mul && x.op() != Op::Div) || !x.arg(1).is_const()) return {};
  const std::optional<Expr> left = as_whole(x.arg(0));
  const std::optional<Expr> right = as_whole(x.op() == Op::Mul ? x.arg(1) * kScale : x.arg(1));
  if (!left || !right || right->attribute() <= 0) return {};
  return x.op() == Op::Mul ? std::pair(*left * *right, kScale) : std::pair(*left, right->attribute());
}

std::optional<Expr> as_whole(const Expr& x) {
  constexpr double kExact = 1 << 24;
  if (size_of(x.dtype()) < size_of(DType::F32)) return {};
  if (const std::optional<double> value = x.as_float()) {
    if (std::abs(*value) > kExact || *value != std::floor(*value)) return {};
    return Expr(static_cast<int64_t>(*value));
  }
  if (x.op() == Op::Cast) return x.arg(0).dtype() == DType::Index ? std::optional(x.arg(0)) : std::nullopt;
  if (x.op() == Op::Floor || x.op() == Op::Ceil) {
    const auto fraction = as_fraction(x.arg(0));
    if (!fraction) return {};
    return x.op() == Op::Floor ? fraction->first / fraction->second
                               : ceil_div(fraction->first, fraction->second);
  }
  if (x.op() != Op::Add && x.op() != Op::Sub && x.op() != Op::Mul) return {};
  const std::optional<Expr> a = as_whole(x.arg(0));
  const std::optional<Expr> b = a ? as_whole(x.arg(1)) : a;
  return a && b ? std::optional(apply(x.op(), {*a, *b})) : std::nullopt;
}

Expr lift(const Expr& expr) {
  const auto is_size = [](const Expr& x) { return x.dtype() == DType::I64 || x.dtype() == DType::I32; };
  if (expr.op() == Op::Cast && is_size(expr) && is_float(expr.arg(0).dtype())) {
    const auto fraction = as_fraction(expr.arg(0));
    const bool rounds_down = fraction && (fraction->second == 1 || fraction->first.bounds().min >= 0);
    return rounds_down ? cast(expr.dtype(), fraction->first / fraction->second) : expr;
  }
  if (expr.args().empty() || !is_size(expr.args().back())) return expr;
  std::vector<Expr> args = expr.args();
  for (Expr& arg : args) {
    if (!is_size(arg)) continue;
    if (!is_lifted(arg)) return expr;
    arg = as_index(arg);
  }
  switch (expr.op()) {
    case Op::Div:
    case Op::Rem:
      if (args[0].bounds().min < 0 || args[1].bounds().min < 0) return expr;
      [[fallthrough]];
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Neg:
    case Op::Abs:
    case Op::Min:
    case Op::Max:
    case Op::Select: return cast(expr.dtype(), make(expr.op(), DType::Index, args));
    case Op::Eq:
    case Op::Lt:
    case Op::Le:
    case Op::Cast: return make(expr.op(), expr.type(), args);
    default: return expr;
  }
}

bool has_symbols(const Node& node) {
  std::vector<Expr> roots = {node.value, node.term, node.weight, node.scratch_bytes};
  if (node.body) roots.insert(roots.end(), node.body->parameters.begin(), node.body->parameters.end());
  roots.insert(roots.end(), node.shape.begin(), node.shape.end());
  roots.insert(roots.end(), node.reduction.begin(), node.reduction.end());
  return std::ranges::any_of(subexpressions(roots), is_symbol);
}

Expr exposed(const Expr& element) { return is_integer(element.dtype()) ? as_index(element) : element; }

bool is_decided_by_the_run(const Node& node) {
  return is_extern(node) || (!node.is_step() && node.kind != NodeKind::Constant && !node.is_container());
}

/// The tensor and all that it is made from, sources first, unless only a run gives one of them a value. A
/// symbol stands for itself, so the Size that defines it does not count.
std::optional<std::vector<TensorId>> known_ancestors(const Graph& graph, TensorId tensor) {
  std::vector<TensorId> order;
  std::unordered_map<TensorId, bool> is_done;
  for (std::vector<TensorId> stack = {tensor}; !stack.empty();) {
    const TensorId id = stack.back();
    if (is_decided_by_the_run(graph[id])) return {};
    if (is_done.try_emplace(id, false).second) {
      std::ranges::copy(graph[id].sources(), std::back_inserter(stack));
      continue;
    }
    if (!std::exchange(is_done[id], true)) order.push_back(id);
    stack.pop_back();
  }
  return order;
}

}  // namespace

const std::optional<std::vector<Expr>>& KnownElements::of(TensorId tensor) {
  if (const auto found = known_.find(tensor); found != known_.end()) return found->second;
  const std::optional<std::vector<TensorId>> ancestors = known_ancestors(graph_, tensor);
  if (!ancestors) return known_[tensor];
  const std::vector<TensorId>& order = *ancestors;
  if (std::ranges::any_of(order, [&](TensorId id) { return has_symbols(graph_[id]); })) {
    for (const TensorId id : order) {
      if (graph_[id].kind == NodeKind::Kernel && id != tensor) of(id);  // it may be free of symbols itself
      if (!known_.contains(id)) known_[id] = derive(graph_[id]);
    }
    return known_[tensor];
  }
  Node constant;
  constant.kind = NodeKind::Constant;
  constant.dtype = graph_[tensor].dtype;
  constant.shape = graph_[tensor].shape;
  constant.data = evaluate(graph_, {tensor}).front();
  return known_[tensor] = derive(constant);
}

std::optional<std::vector<Expr>> KnownElements::derive(const Node& node) const {
  const std::optional<int64_t> count = element_count(node.shape).as_int();
  const std::optional<int64_t> steps = element_count(node.reduction).as_int();
  if (!count || !steps || node.kind == NodeKind::Kernel) return {};
  std::vector<Expr> elements;
  if (node.kind == NodeKind::Constant) {
    for (int64_t position = 0; position < *count; ++position) {
      elements.push_back(exposed(constant_element(node, position)));
    }
    return elements;
  }
  if (*count > kMostSymbolicElements || *steps > kMostSymbolicElements) return {};

  const auto resolve = [&](const Expr& expr) {
    if (expr.op() != Op::Read) return lift(expr);
    const auto& source = known_.at(tensor_of(expr));
    const std::optional<int64_t> at = flatten(expr.args(), graph_[tensor_of(expr)].shape).as_int();
    return source && at && *at >= 0 && *at < std::ssize(*source) ? cast(expr.dtype(), (*source)[*at]) : expr;
  };
  for (int64_t position = 0; position < *count; ++position) {
    const Indices indices = unflatten(position, node.shape);
    Expr element;
    if (node.reduces()) {
      const Bindings at = ir::bind(node.axes(), indices);
      Expr total = identity_of(node.reducer, node.accumulator_type);
      for (int64_t step = 0; step < *steps; ++step) {
        const Bindings r = ir::bind(node.reduction_axes(), unflatten(step, node.reduction));
        total = lift(
            apply(node.reducer, {total, rewrite(substitute(substitute(node.summand(), at), r), resolve)}));
      }
      element = substitute(substitute(node.value, at), {{node.accumulator(), total}});
    } else {
      element = element_of(graph_, node, indices);
    }
    element = rewrite(element, resolve);
    if (element.reads_memory()) return {};
    elements.push_back(exposed(element));
  }
  return elements;
}

}  // namespace ingot::ir
