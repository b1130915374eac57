#include "kernels/operands.h"

#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"

namespace ingot::kernels {
namespace {

using namespace ir;

/// The multiples of symbols that a position adds, such as a band's first row.
Expr symbolic_start(const Expr& position) {
  const Polynomial sum(position);
  Polynomial start;
  for (const Term& term : sum.terms()) {
    if (term.factors.size() == 1 && is_symbol(term.factors[0]) && term.factors[0].bounds().min >= 0 &&
        term.coefficient > 0)
      start.add(term);
  }
  return start.expr();
}

/// That of all the node's Reads of a tensor, if they agree. The caller adds it, which saves registers.
Expr shared_start(const Graph& graph, const Node& node, TensorId tensor, const Expr& position) {
  Expr shared;
  for (const Expr& read : node.reads()) {
    if (tensor_of(read) != tensor) continue;
    const Expr start = symbolic_start(substitute(position, ir::bind(graph[tensor].axes(), read.args())));
    if (shared.defined() && shared != start) return 0;
    shared = start;
  }
  return shared.defined() ? shared : symbolic_start(position);
}

}  // namespace

Operands::Operands(const Graph& graph, TensorId output, const Addressing& addressing) : graph_(graph) {
  std::vector<TensorId> tensors = graph[output].sources();
  tensors.insert(tensors.begin(), output);
  for (const TensorId id : tensors) {
    const Expr position = addressing(id);
    const Expr start = shared_start(graph, graph[output], id, position) + Polynomial(position).constant();
    const std::string name = id == output ? "out" : "in" + std::to_string(arguments_.size() - 1);
    Indices last = graph[id].shape;
    for (Expr& index : last) index = index - 1;
    operands_[id] = {variable(name, Type::pointer_to(graph[id].dtype)), position - start,
                     substitute(position - start, ir::bind(graph[id].axes(), last))};
    arguments_.push_back({id, start});
  }
}

Expr Operands::pointer(const Expr& read) const { return operands_.at(tensor_of(read)).pointer; }

Expr Operands::flatten(const Expr& expr) const {
  return rewrite(expr, [&](const Expr& part) {
    if (part.op() != Op::Read) return part;
    const TensorId id = tensor_of(part);
    return make(Op::Read, part.type(),
                {substitute(operands_.at(id).position, ir::bind(graph_[id].axes(), part.args()))}, id);
  });
}

Expr Operands::lower(const Expr& expr, const Lanes& lanes, const Expr& guard) const {
  std::unordered_map<Expr, Bindings> done;  // for each guard
  const std::function<Expr(const Expr&, const Expr&)> visit = [&](const Expr& part, const Expr& active) {
    if (!part.reads_memory()) return part;
    if (const auto found = done[active].find(part); found != done[active].end()) return found->second;
    std::vector<Expr> args = part.args();
    Expr result;
    if (part.op() == Op::Select && !args[0].reads_memory()) {
      const Expr inside = active & args[0];
      const Expr taken = visit(args[1], inside);
      const bool pads_with_zero =
          taken.op() == Op::Load && taken.arg(2) == inside && args[2] == int_const(part.type(), 0);
      result = pads_with_zero ? taken : select(args[0], taken, visit(args[2], active & ~args[0]));
    } else {
      for (Expr& arg : args) arg = visit(arg, active);
      result = with_args(part, std::move(args));
    }
    if (part.op() == Op::Read) {
      const Expr at = position(result);
      const Expr mask = lanes.valid.is(1) || !contains(at, lanes.lane()) ? active : active & lanes.valid;
      const bool safe = mask.is(1) || ((at >= 0) & (at <= operands_.at(tensor_of(part)).last)).is(1);
      result = load(pointer(part), at, 1, safe ? bool_const(true) : mask);
      const bool is_table = size_of(part.dtype()) == 1 && is_integer(part.dtype()) && at.reads_memory() &&
                            operands_.at(tensor_of(part)).last.is(kByteTable - 1);
      if (is_table && safe && result.op() == Op::Load)
        result = make(Op::Load, result.type(), result.args(), kByteTable);
    }
    return done[active][part] = result;
  };
  return visit(expr, guard);
}

Store Operands::store(const Expr& destination, const Expr& value, const Lanes& lanes,
                      const Expr& guard) const {
  const Expr element =
      Lanes{lanes.count}.vectorize(load(pointer(destination), position(destination), 1, guard & lanes.valid));
  return {element.arg(0), element.arg(1), value, element.arg(2)};
}

void Operands::declare(Kernel& kernel) const {
  kernel.arguments = arguments_;
  std::vector<Expr>& parameters = kernel.function.parameters;
  for (const Argument& argument : arguments_) parameters.push_back(operands_.at(argument.tensor).pointer);
  std::vector<Expr> operands;
  for (Block* block : {&kernel.function.body, &kernel.function.portable})
    transform(*block, [&](const Expr& expr) { return operands.emplace_back(expr); });
  std::ranges::copy_if(subexpressions(operands), std::back_inserter(parameters), is_symbol);
}

}  // namespace ingot::kernels
