// The text of Exprs, graphs and loops, for people to read.
#include <fmt/format.h>

#include <cctype>
#include <unordered_map>

#include "ir/graph.h"
#include "ir/loops.h"
#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

/// Fusion shares subexpressions, which written out in full could take exponential space.
class ExprPrinter {
 public:
  std::string print_root(const Expr& root) {
    constexpr int kLeastNamedCost = 3;
    const std::vector<Expr> parts = subexpressions({root});
    std::unordered_map<Expr, int> uses;
    for (const Expr& part : parts) {
      for (const Expr& arg : part.args()) ++uses[arg];
    }
    std::string definitions;
    for (const Expr& part : parts) {
      if (uses[part] < 2 || cost_of(part) < kLeastNamedCost) continue;
      const std::string name = fmt::format("t{}", names_.size());
      definitions += fmt::format("{} = {}, ", name, print(part, false));
      names_[part] = name;
    }
    return definitions.empty() ? print(root, false) : fmt::format("({}{})", definitions, print(root, false));
  }

 private:
  static bool is_infix(Op op) { return std::isalpha(name_of(op).front()) == 0; }

  std::string list(std::span<const Expr> exprs) {
    std::string text;
    for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + print(expr, false);
    return text;
  }

  std::string print_infix(const Expr& expr) {
    const auto binds_first = [&](const Expr& operand, bool left) {
      return (expr.op() == Op::Add && operand.op() == Op::Mul) ||
             (left && operand.op() == expr.op() && (expr.op() == Op::Add || expr.op() == Op::And));
    };
    const std::string left = print(expr.arg(0), !binds_first(expr.arg(0), true));
    const std::string right = print(expr.arg(1), !binds_first(expr.arg(1), false));
    if (expr.op() == Op::Add && expr.arg(1).is_const() && right.starts_with('-')) {
      return left + " - " + right.substr(1);
    }
    return fmt::format("{} {} {}", left, name_of(expr.op()), right);
  }

  std::string print(const Expr& expr, bool enclose) {
    if (const auto named = names_.find(expr); named != names_.end()) return named->second;
    const std::span<const Expr> args = expr.args();
    switch (expr.op()) {
      case Op::Const:
        if (const auto real = expr.as_float()) {
          return expr.dtype() == DType::F64 ? fmt::format("{}", *real)
                                            : fmt::format("{}f", static_cast<float>(*real));
        }
        return expr.dtype() == DType::Bool ? fmt::format("{}", expr.is(1))
                                           : fmt::format("{}", expr.attribute());
      case Op::Var: return expr.name().substr(is_symbol(expr) ? 1 : 0);
      case Op::Read: return fmt::format("%{}[{}]", expr.attribute(), list(args));
      case Op::Load:
        return fmt::format("{}[{}{}{}]", print(args[0], true), print(args[1], false),
                           expr.lanes() > 1 ? fmt::format(" x{}", expr.lanes()) : "",
                           args[2].is(1) ? "" : " if " + print(args[2], false));
      case Op::Cast: return fmt::format("{}({})", name_of(expr.dtype()), list(args));
      case Op::Bitcast:
      case Op::SaturatingCast:
      case Op::Ramp: return fmt::format("{}<{}>({})", name_of(expr.op()), to_string(expr.type()), list(args));
      case Op::Fold:
        return fmt::format("fold({}, {})", name_of(static_cast<Op>(expr.attribute())), list(args));
      default:
        if (!is_infix(expr.op())) return fmt::format("{}({})", name_of(expr.op()), list(args));
        return enclose ? "(" + print_infix(expr) + ")" : print_infix(expr);
    }
  }

  std::unordered_map<Expr, std::string> names_;
};

std::string tensor_list(const std::vector<TensorId>& tensors) {
  return tensors.empty() ? "()" : fmt::format("(%{})", fmt::join(tensors, ", %"));
}

std::string summary(const Region& region) {
  std::string text = tensor_list(region.results);
  for (const Check& check : region.checks) text += fmt::format(" checking %{}", check.condition);
  return text;
}

std::string definition(const Node& node) {
  switch (node.kind) {
    case NodeKind::Input: return "input";
    case NodeKind::Constant: return "constant";
    case NodeKind::State: return "state";
    case NodeKind::Reshape: return fmt::format("reshape %{}", node.operands.front());
    case NodeKind::Concat:
      return fmt::format("concat %{} along {}", fmt::join(node.operands, ", %"), node.axis);
    case NodeKind::Kernel: return fmt::format("kernel {}{}", node.body->name, tensor_list(node.operands));
    case NodeKind::Size:
      return fmt::format("size {}{}", to_string(node.symbol),
                         node.operands.empty() ? "" : " from %" + std::to_string(node.operands.front()));
    case NodeKind::Parameter: return "parameter";
    case NodeKind::Result: return fmt::format("result {} of %{}", node.axis, node.operands.front());
    case NodeKind::If:
      return fmt::format("if %{} then {} else {}", node.operands.front(), summary(node.regions[0]),
                         summary(node.regions[1]));
    case NodeKind::Loop:
      return fmt::format("{} {}{} times, with {} from {} to {}", node.is_band ? "band" : "loop",
                         node.stops_early ? "at most " : "", to_string(node.trips),
                         tensor_list(node.parameters), tensor_list(node.operands), summary(node.regions[0]));
    default: break;
  }
  std::string text = to_string(node.value);
  if (node.kind == NodeKind::Contract) {
    text += fmt::format("\n    acc = contract over r{} of {} by {}", to_string(node.reduction),
                        to_string(node.term), to_string(node.weight));
  } else if (node.reduces()) {
    text += fmt::format("\n    acc = {} over r{} of {}", name_of(node.reducer), to_string(node.reduction),
                        to_string(node.term));
  }
  return text;
}

std::string print_block(const Block& block, int depth) {
  const std::string indent(2 * static_cast<size_t>(depth), ' ');
  const auto braces = [&](const Block& inner) {
    return "{\n" + print_block(inner, depth + 1) + indent + "}";
  };
  const auto print_stmt = Overloaded{
      [](const Let& let) {
        return fmt::format("{} {}: {} = {}", let.is_mutable ? "var" : "let", let.variable.name(),
                           to_string(let.variable.type()), to_string(let.value));
      },
      [](const Assign& assign) {
        return fmt::format("{} = {}", assign.variable.name(), to_string(assign.value));
      },
      [](const Store& store) {
        return fmt::format("{} = {}",
                           to_string(load(store.pointer, store.index, store.value.lanes(), store.mask)),
                           to_string(store.value));
      },
      [](const Prefetch& prefetch) { return "prefetch " + to_string(prefetch.pointer); },
      [](const DotLoop& loop) {
        return fmt::format("{} = {} steps of {} rows of {} by {}{}", to_string(loop.totals), loop.steps,
                           loop.rows, to_string(loop.terms), loop.paired ? "paired " : "",
                           to_string(loop.weights));
      },
      [&](const For& loop) {
        return fmt::format("for {} from {} to {} by {} {}{}", to_string(loop.variable), to_string(loop.begin),
                           to_string(loop.end), loop.step,
                           loop.condition.is(1) ? "" : "while " + to_string(loop.condition) + " ",
                           braces(loop.body));
      },
      [](const Reserve& reserve) {
        return fmt::format("{} = reserve {} bytes in slot {}", reserve.variable.name(),
                           to_string(reserve.bytes), reserve.slot);
      },
      [&](const If& branch) {
        return fmt::format("if {} {}{}", to_string(branch.condition), braces(branch.then),
                           branch.otherwise.empty() ? "" : " else " + braces(branch.otherwise));
      },
      [](const Launch& launch) {
        const Split& split = launch.split;
        return fmt::format("launch {}{} on {} rows by {}, {} channels by {}, at most {} threads by {}",
                           launch.kernel, to_string(launch.arguments), to_string(split.rows),
                           split.row_granule, to_string(split.channels), split.channel_granule,
                           split.max_threads, split.by_channels ? "channels" : "rows");
      },
      [](const Call& call) {
        const auto list = [](const std::vector<Call::Array>& arrays) {
          std::string text;
          for (const auto& [pointer, shape] : arrays)
            text += pointer.defined() ? fmt::format(" {}{}", to_string(pointer), to_string(shape)) : " null";
          return text;
        };
        return fmt::format("call {} from{} to{}{}", call.function, list(call.inputs), list(call.outputs),
                           call.failed.defined() ? ", status to " + to_string(call.failed) : "");
      },
      [](const Assert& assertion) {
        return fmt::format("assert {} else error {}", to_string(assertion.condition), assertion.error);
      },
  };
  std::string text;
  for (const Stmt& stmt : block) text += indent + visit(stmt, print_stmt) + "\n";
  return text;
}

}  // namespace

std::string to_string(const Expr& expr) { return ExprPrinter().print_root(expr); }

std::string to_string(const Graph& graph) {
  std::string text;
  for (const TensorId id : graph.order()) {
    const Node& node = graph[id];
    text += fmt::format("%{}: {}{} = {}", id, name_of(node.dtype), to_string(node.shape), definition(node));
    if (node.kind == NodeKind::Input || node.kind == NodeKind::State) text += fmt::format(" {:?}", node.name);
    if (node.is_step() && !node.layers.empty())
      text += fmt::format("  # {:?}", fmt::to_string(fmt::join(node.layers, ", ")));
    text += '\n';
  }
  for (const Check& check : graph.checks)
    text += fmt::format("check %{} {:?}\n", check.condition, check.message);
  for (const StateUpdate& update : graph.updates)
    text += fmt::format("update %{} to %{}\n", update.state, update.next);
  for (const Port& output : graph.outputs)
    text += fmt::format("output %{} {:?}\n", output.tensor, output.name);
  return text;
}

std::string to_string(const Function& function) {
  std::vector<std::string> parameters;
  parameters.reserve(function.parameters.size());
  for (const Expr& parameter : function.parameters) {
    parameters.push_back(fmt::format("{}: {}", parameter.name(), to_string(parameter.type())));
  }
  const std::string portable =
      function.portable.empty() ? "" : "} or portably {\n" + print_block(function.portable, 1);
  return fmt::format("function {}({}) {{\n{}{}}}\n", function.name, fmt::join(parameters, ", "),
                     print_block(function.body, 1), portable);
}

std::string to_string(const Program& program) {
  std::string text;
  for (const Function& kernel : program.kernels) text += to_string(kernel) + "\n";
  return text + to_string(program.host);
}

}  // namespace ingot::ir
