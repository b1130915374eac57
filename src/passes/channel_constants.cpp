// The joined table is [vector of channels, constant, lane], so a kernel reads it in order.
#include <algorithm>

#include "ir/rewrite.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "passes/passes.h"

namespace ingot::passes {

using namespace ir;

void join_channel_constants(Graph& graph, const target::Target& target) {
  if (!target.is_c) return;
  const std::vector<bool> constant = find_constants(graph);
  const int lanes = lanes_of(target, DType::I32);
  for (const TensorId id : graph.order()) {
    Node& node = graph[id];
    if (constant[id] || !node.is_computed() || node.shape.empty() || !node.shape.back().is_const()) continue;
    const Expr channel = node.axes().back();
    std::vector<Expr> reads = find_all(Op::Read, {node.value});
    std::erase_if(reads, [&](const Expr& read) {
      return read.dtype() != DType::I32 || !reads_only_constants(constant, read) ||
             find_all(Op::Var, {read}) != std::vector{channel} ||
             !in_bounds(read.args(), graph[tensor_of(read)].shape).is(1);
    });
    if (reads.size() < 2) continue;

    graph.work_for(node);
    const Expr& channels = node.shape.back();
    const Tensor table =
        graph.compute({ceil_div(channels, lanes), reads.size(), lanes}, [&](const Indices& i) {
          const auto element = [&](const Expr& read) {
            return substitute(read, {{channel, min(i[0] * lanes + i[2], channels - 1)}});
          };
          Expr value = element(reads.back());
          for (size_t place = 0; place + 1 < reads.size(); ++place)
            value = select(equal(i[1], place), element(reads[place]), value);
          return value;
        });
    Bindings joined;
    for (const Expr& read : reads)
      joined.emplace(read, table({channel / lanes, joined.size(), channel % lanes}));
    node.value = substitute(node.value, std::move(joined));
  }
}

}  // namespace ingot::passes
