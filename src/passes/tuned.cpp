#include "passes/tuned.h"

#include <fmt/format.h>

#include "ir/rewrite.h"
#include "passes/contraction.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// Without the names of symbols, which are the model's own.
std::string shape_text(const Shape& shape) {
  std::vector<std::string> extents;
  for (const Expr& extent : shape)
    extents.push_back(extent.is_const() ? std::to_string(extent.attribute()) : "?");
  return fmt::format("[{}]", fmt::join(extents, ","));
}

/// It says nothing that packing changes, so that the passes and the generators mean the same kernel by it.
/// Tuning records are keyed by its hash: another wording makes them all miss.
std::string describe(const Graph& graph, const Node& node) {
  if (!node.reduces())
    return fmt::format("map {}{} of {} reads", name_of(node.dtype), shape_text(node.shape),
                       node.reads().size());
  const std::vector<Expr> reads = find_all(Op::Read, {node.term});
  return fmt::format("{} {}{} over {} of {}",
                     axis_roles(node)        ? "contract"
                     : node.weight.defined() ? "filter"
                                             : "reduce",
                     name_of(is_float(node.term.dtype()) ? node.term.dtype() : node.accumulator_type),
                     shape_text(node.shape), shape_text({element_count(node.reduction)}),
                     shape_text(reads.empty() ? Shape() : graph[tensor_of(reads.front())].shape));
}

}  // namespace

target::KernelConfig tuned(const Graph& graph, const Node& node, const target::Target& target,
                           const target::KernelConfig& estimate, const target::KernelConfig& limits) {
  if (!target.tuning || target.is_c) return estimate;
  return target.tuning->choose(
      {describe(graph, node), {node.layers.begin(), node.layers.end()}, estimate, limits});
}

}  // namespace ingot::passes
