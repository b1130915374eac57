// Exprs are type-checked as they are built. This checks what they refer to.
#include <algorithm>
#include <unordered_set>

#include "ir/graph.h"
#include "ir/loops.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

using Scope = std::unordered_set<Expr>;

/// Static sizes must be equal; symbolic ones may be equal only at run time.
bool may_equal(const Expr& a, const Expr& b) { return !equal(a, b).is(0); }

bool is_sound_control(const Graph& graph, const Node& node) {
  const auto is_scalar = [&](TensorId id) { return element_count(graph[id].shape).is(1); };
  switch (node.kind) {
    case NodeKind::Size: return node.operands.size() <= 1 && std::ranges::all_of(node.operands, is_scalar);
    case NodeKind::If:
      return node.operands.size() == 1 && is_scalar(node.operands[0]) && node.regions.size() == 2;
    case NodeKind::Loop:
      return node.parameters.size() == node.operands.size() + 1 && node.regions.size() == 1 &&
             node.regions[0].results.size() >= node.operands.size();
    case NodeKind::Result:
      return node.operands.size() == 1 &&
             std::ranges::all_of(graph[node.operands[0]].regions, [&](const Region& region) {
               return region.results.empty() || graph[region.results.at(node.axis)].dtype == node.dtype;
             });
    default: return node.operands.empty();
  }
}

void verify_function(const Function& function, Scope defined);

bool is_sound_kernel(const Graph& graph, const Node& node) {
  if (!node.body || node.body->parameters.size() <= node.operands.size()) return false;
  const KernelFrame& frame = kernel_frame();
  verify_function(*node.body, {frame.scratch, frame.row_begin, frame.row_end});
  auto pointer = node.body->parameters.begin();
  const auto next_points_to = [&](DType dtype) { return (pointer++)->type() == Type::pointer_to(dtype); };
  return next_points_to(node.dtype) &&
         std::ranges::all_of(node.operands, [&](TensorId id) { return next_points_to(graph[id].dtype); });
}

void verify_node(const Graph& graph, TensorId id) {
  const Node& node = graph[id];
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) bug("node %{} ({}) {}", id, fmt::join(node.layers, ", "), fault);
  };
  const auto require_scope = [&](const Expr& expr, const Scope& scope) {
    for (const Expr& used : find_all(Op::Var, {expr})) {
      require(is_symbol(used) || scope.contains(used), "uses the foreign variable " + used.name());
    }
  };
  require(node.dtype != DType::Index, "stores indices");
  for (const Expr& extent : node.shape) {
    require(extent.type() == Type(DType::Index) && extent.bounds().max >= 0, "has a bad dimension");
    require_scope(extent, {});
  }
  if (node.kind == NodeKind::Constant || node.kind == NodeKind::State) {
    require(element_count(node.shape) * size_of(node.dtype) == Expr(node.data.size()),
            "has data of another size");
  }
  if (node.kind == NodeKind::Kernel) return require(is_sound_kernel(graph, node), "does not fit its body");
  if (node.is_control()) return require(is_sound_control(graph, node), "has the wrong operands");
  require(node.operands.empty() == (node.kind != NodeKind::Reshape && node.kind != NodeKind::Concat),
          "has the wrong operands");
  Expr elements = 0;
  for (const TensorId operand : node.operands) {
    require(graph[operand].dtype == node.dtype, "changes type");
    require(node.kind == NodeKind::Reshape || graph[operand].shape.size() == node.shape.size(),
            "changes rank");
    elements = elements + element_count(graph[operand].shape);
  }
  require(node.operands.empty() || may_equal(elements, element_count(node.shape)), "changes size");
  require(node.is_computed() == node.value.defined(), "has a value that does not fit its kind");
  if (!node.is_computed()) return;

  require(node.value.type() == Type(node.dtype), "has a value of another type");
  require((node.kind == NodeKind::Contract) == node.weight.defined(),
          "has a weight that does not fit its kind");
  require(node.tile.empty() || node.tile.size() == node.shape.size(), "has a tile of another rank");
  for (const Expr& element : node.reads()) {
    const Node& source = graph[tensor_of(element)];
    require(element.dtype() == source.dtype && element.args().size() == source.shape.size(),
            "reads a tensor with the wrong type or rank");
  }
  const Indices axes = node.axes();
  Scope outer(axes.begin(), axes.end());
  if (node.reduces()) {
    require(node.summand().dtype() == node.accumulator_type, "reduces terms of another type");
    Scope inner = outer;
    std::ranges::copy(node.reduction_axes(), std::inserter(inner, inner.end()));
    require_scope(node.summand(), inner);
    outer.insert(node.accumulator());
  }
  require_scope(node.value, outer);
}

void verify_block(const std::string& function, Block& block, Scope defined, Scope assignable) {
  const auto require = [&](bool holds, const Expr& culprit, std::string_view fault) {
    if (!holds) bug("in {}, {} {}", function, to_string(culprit), fault);
  };
  for (Stmt& stmt : block) {
    for (const Expr* operand : operands_of(stmt)) {
      for (const Expr& part : subexpressions({*operand})) {
        require(part.op() != Op::Read, part, "reads a graph tensor");
        require(part.op() != Op::Var || defined.contains(part), part, "is not defined");
      }
    }
    if (const auto* let = std::get_if<Let>(&stmt)) {
      require(let->variable.type() == let->value.type(), let->variable, "has a value of another type");
      require(defined.insert(let->variable).second, let->variable, "is defined twice");
      if (let->is_mutable) assignable.insert(let->variable);
    } else if (const auto* assign = std::get_if<Assign>(&stmt)) {
      require(assignable.contains(assign->variable), assign->variable, "is not mutable");
      require(assign->variable.type() == assign->value.type(), assign->variable, "is given another type");
    } else if (const auto* store = std::get_if<Store>(&stmt)) {
      require(store->pointer.type() == Type::pointer_to(store->value.dtype()), store->pointer,
              "holds another type");
    }
    for (Block* inner : blocks_of(stmt)) {
      Scope scope = defined;
      if (const auto* loop = std::get_if<For>(&stmt)) scope.insert(loop->variable);
      verify_block(function, *inner, std::move(scope), assignable);
    }
  }
}

void verify_function(const Function& function, Scope defined) {
  defined.insert(function.parameters.begin(), function.parameters.end());
  for (Block body : {function.body, function.portable}) verify_block(function.name, body, defined, {});
}

}  // namespace

void verify(const Graph& graph) {
  for (const TensorId id : graph.order()) verify_node(graph, id);
  for (const auto& [state, next] : graph.updates) {
    INGOT_CHECK(graph[state].kind == NodeKind::State && graph[state].dtype == graph[next].dtype &&
                graph[state].shape == graph[next].shape);
  }
  for (const Check& check : graph.checks) {
    INGOT_CHECK(graph[check.condition].dtype == DType::Bool &&
                element_count(graph[check.condition].shape).is(1));
  }
}

void verify(const Program& program) {
  const KernelFrame& frame = kernel_frame();
  for (const Function& kernel : program.kernels) {
    verify_function(kernel,
                    {frame.scratch, frame.row_begin, frame.row_end, frame.channel_begin, frame.channel_end});
  }
  Scope context;
  for (const Expr& pointer : {program.dimensions, program.state}) {
    if (pointer.defined()) context.insert(pointer);
  }
  verify_function(program.host, context);
}

}  // namespace ingot::ir
