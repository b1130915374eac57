#include "kernels/kernel.h"

#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/patches.h"
#include "passes/tuned.h"

namespace ingot::kernels {
namespace {

using namespace ir;

constexpr int kLargestSquare = 16;

/// Joins `axis` and the next, of the outputs or of the reduction, unless that would need a division.
void try_merge(Nest& nest, bool reduction, size_t axis) {
  const Node& node = nest.node;
  if (!reduction && !node.tile.empty() && node.tile[axis] * node.tile[axis + 1] != 1) return;
  Nest merged = nest;
  Shape& extents = reduction ? merged.node.reduction : merged.node.shape;
  const auto next = static_cast<ptrdiff_t>(axis) + 1;
  const Expr inner = extents[next];
  extents[axis] = extents[axis] * inner;
  extents.erase(extents.begin() + next);
  if (!reduction && !node.tile.empty()) merged.node.tile.erase(merged.node.tile.begin() + next);

  Indices indices = reduction ? merged.node.reduction_axes() : merged.node.axes();
  const Expr joined = indices[axis];
  indices[axis] = joined / inner;
  indices.insert(indices.begin() + next, joined % inner);
  const Bindings bindings = ir::bind(reduction ? node.reduction_axes() : node.axes(), indices);
  merged.destination = substitute(merged.destination, bindings);
  merged.node.transform([&](const Expr& expr) { return substitute(expr, bindings); });
  const auto divides = [&](const Expr& part) {
    return (part.op() == Op::Div || part.op() == Op::Rem) && part.dtype() == DType::Index &&
           contains(part, joined);
  };
  if (inner.is(1) || std::ranges::none_of(subexpressions({merged.destination, merged.node.value,
                                                          merged.node.term, merged.node.weight}),
                                          divides))
    nest = std::move(merged);
}

void merge_axes(Nest& nest) {
  for (const bool reduction : {false, true}) {
    const size_t rank = (reduction ? nest.node.reduction : nest.node.shape).size();
    for (size_t next = rank; next-- > 1;) try_merge(nest, reduction, next - 1);
  }
}

/// As many as a register holds of the widest type.
int native_lanes(const Node& node, const target::Target& target) {
  int lanes = passes::lanes_of(target, node.reduces() ? node.accumulator_type : node.dtype);
  for (const Expr& part : subexpressions({node.value, node.term, node.weight})) {
    const bool permutes = target.has("avx512vbmi") && Interval{-128, 255}.contains(part.bounds());
    const bool gathers = part.dtype() == DType::Index && part.reads_memory() && !permutes;
    if (part.dtype() != DType::Index || gathers) {
      lanes = std::min(lanes, passes::lanes_of(target, gathers ? DType::I32 : part.dtype()));
    }
  }
  return lanes;
}

/// Of the Reads in `expr` that vary along both axes, whether any is contiguous along the first, and none
/// along the second.
bool runs_along(const Expr& expr, const Expr& axis, const Expr& other) {
  bool found = false;
  for (const Expr& read : find_all(Op::Read, {expr})) {
    if (!contains(read, axis) || !(other.is_const() || contains(read, other))) continue;
    if (stride_of(Operands::position(read), other) == Expr(1)) return false;
    found |= stride_of(Operands::position(read), axis) == Expr(1);
  }
  return found;
}

bool is_reduced_along_memory(const Node& node, int lanes) {
  if (node.reduction.empty() || lanes == 1) return false;
  return node.shape.empty() || (runs_along(node.term, node.reduction_axes().back(), node.axes().back()) &&
                                2 * estimate(node.reduction.back()) >= lanes);
}

/// Helium's vectors, or else a word for a plain copy.
int lanes_in_c(const Context& context, const Nest& nest) {
  const Node& node = nest.node;
  if (context.is_portable || !context.target.has("unaligned")) return 1;
  const Expr along = node.shape.empty() ? Expr(0) : node.axes().back();
  const auto runs_in_order = [&](const Expr& read) {
    return stride_of(Operands::position(read), along) == Expr(1);
  };
  if (context.target.vector_bits > 0) {
    const int lanes = native_lanes(node, context.target);
    return is_reduced_along_memory(node, lanes) || suits_helium(context, nest) ? lanes : 1;
  }
  const int lanes = std::max(4 / size_of(node.dtype), 1);
  const bool copies = !node.reduces() && node.value.op() == Op::Read && runs_in_order(node.value);
  return copies && runs_in_order(nest.destination) && (node.shape.back() % lanes).is(0) ? lanes : 1;
}

bool has_vectors_or_dots(Block& block) {
  return std::ranges::any_of(block, [](Stmt& stmt) {
    const auto has_vectors = [](const Expr* operand) { return operand->type().is_vector(); };
    return std::holds_alternative<DotLoop>(stmt) || std::ranges::any_of(operands_of(stmt), has_vectors) ||
           std::ranges::any_of(blocks_of(stmt), [](Block* inner) { return has_vectors_or_dots(*inner); });
  });
}

Kernel dispatch(const Context& context, Nest nest) {
  if (nest.node.kind == NodeKind::Contract && !nest.node.tile.empty()) {
    return passes::patch_layout(nest.node, context.target) ? generate_patches(context, nest)
                                                           : generate_contract(context, nest);
  }
  merge_axes(nest);
  const int lanes = context.target.is_c ? lanes_in_c(context, nest) : native_lanes(nest.node, context.target);
  if (is_reduced_along_memory(nest.node, lanes)) return generate_reduce(context, nest, lanes);
  if (nest.node.shape.empty()) nest.node.shape = {1};
  const Indices axes = nest.node.axes();
  for (size_t axis = 0; axis + 1 < axes.size() && lanes > 1 && !context.target.is_c && !nest.node.reduces() &&
                        nest.node.tile.empty();
       ++axis) {
    if (runs_along(nest.node.value, axes[axis], axes.back())) {
      return generate_transpose(context, nest, std::min(lanes, kLargestSquare), axis);
    }
  }
  return generate_map(context, nest, lanes);
}

}  // namespace

Expr accumulate(const Node& node, const Expr& total, const Expr& term, const Expr& weight) {
  const DType type = total.dtype();
  if (weight.defined()) {
    return is_float(type) ? fma(cast(type, term), cast(type, weight), total)
                          : total + cast(type, term) * cast(type, weight);
  }
  if (is_float(type) && node.reducer == Op::Add && term.op() == Op::Mul)
    return fma(term.arg(0), term.arg(1), total);
  return apply(node.reducer, {total, term});
}

Store finish_outputs(const Context& context, const Nest& nest, const Indices& indices, const Lanes& lanes,
                     const Expr& total, const Expr& guard) {
  const Bindings bindings = ir::bind(nest.node.axes(), indices);
  const Expr value = context.operands.lower(substitute(nest.node.value, bindings), lanes, guard);
  // The accumulator stands in as a Load, which the vectoriser widens.
  const Expr stand_in = load(variable("total", Type::pointer_to(nest.node.accumulator_type)), lanes.lane());
  Expr vector = lanes.vector(substitute(value, {{nest.node.accumulator(), stand_in}}));
  if (total.defined()) vector = substitute(vector, {{lanes.vectorize(stand_in), total}});
  return context.operands.store(substitute(nest.destination, bindings), vector, lanes, guard);
}

bool suits_helium(const Context& context, const Nest& nest) {
  const Node& node = nest.node;
  const auto holds_bools = [](const Expr& read) { return read.dtype() == DType::Bool; };
  return !node.shape.empty() && native_lanes(node, context.target) > 1 && node.dtype != DType::Bool &&
         std::ranges::none_of(node.reads(), holds_bools) &&
         stride_of(Operands::position(nest.destination), node.axes().back()) == Expr(1);
}

target::KernelConfig tuned(const Context& context, const Nest& nest, const target::KernelConfig& estimate,
                           const target::KernelConfig& limits) {
  return passes::tuned(context.graph, context.graph[tensor_of(nest.destination)], context.target, estimate,
                       limits);
}

int64_t useful_threads(double cycles) {
  constexpr double kLeastCyclesPerThread = 2000;  // several times what it takes to hand work to another core
  return std::max<int64_t>(static_cast<int64_t>(std::min(cycles / kLeastCyclesPerThread, 4096.0)), 1);
}

Kernel generate(const Graph& graph, TensorId id, const Addressing& addressing, const target::Target& target) {
  const Node& node = graph[id];
  if (node.kind == NodeKind::Kernel) return adopt_body(graph, id);
  const Operands operands(graph, id, addressing);
  Nest nest{node, operands.flatten(read(graph, id, node.axes()))};
  nest.node.transform([&](const Expr& expr) { return operands.flatten(expr); });
  Kernel kernel = dispatch({graph, target, operands}, nest);
  if (target.is_c && has_vectors_or_dots(kernel.function.body)) {
    Kernel portable = dispatch({graph, target, operands, true}, nest);
    const KernelFrame& frame = kernel_frame();
    // An end that both bodies have stays a variable, so that steps of other sizes can share the kernel.
    Bindings whole = {{frame.row_begin, 0}, {frame.channel_begin, 0}};
    if (portable.split.rows != kernel.split.rows) whole[frame.row_end] = portable.split.rows;
    if (portable.split.channels != kernel.split.channels) whole[frame.channel_end] = portable.split.channels;
    transform(portable.function.body, [&](const Expr& expr) { return substitute(expr, whole); });
    kernel.function.portable = std::move(portable.function.body);
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, portable.scratch_bytes);
  }
  const target::KernelConfig sharing =
      passes::tuned(graph, node, target,
                    {.threads = kernel.split.max_threads, .by_channels = kernel.split.by_channels ? 1 : 0});
  kernel.split.max_threads = sharing.threads;
  kernel.split.by_channels = sharing.by_channels != 0;
  operands.declare(kernel);
  if (node.kind == NodeKind::Contract) {
    kernel.macs = passes::element_estimate(node.shape) * passes::element_estimate(node.reduction);
  }
  return kernel;
}

}  // namespace ingot::kernels
