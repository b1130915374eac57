#include <algorithm>

#include "ir/kernel_builder.h"
#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"

namespace ingot::kernels {

using namespace ir;

Kernel adopt_body(const Graph& graph, TensorId id) {
  constexpr double kCyclesPerElement = 2;
  const Node& node = graph[id];
  Kernel kernel{.function = *node.body, .arguments = {{id}}};
  const std::vector<Expr> written =
      std::exchange(kernel.function.parameters, {node.body->parameters.front()});

  // Passes may have found two operands equal, and a step takes each tensor once.
  Bindings merged;
  int64_t elements = passes::element_estimate(node.shape);
  for (size_t k = 0; k < node.operands.size(); ++k) {
    const auto first =
        static_cast<size_t>(std::ranges::find(node.operands, node.operands[k]) - node.operands.begin());
    merged[written[k + 1]] = written[first + 1];
    if (first != k) continue;
    kernel.arguments.push_back({node.operands[k]});
    kernel.function.parameters.push_back(written[k + 1]);
    elements += passes::element_estimate(graph[node.operands[k]].shape);
  }
  std::ranges::copy_if(written, std::back_inserter(kernel.function.parameters), is_symbol);
  transform(kernel.function.body, [&](const Expr& expr) { return substitute(expr, merged); });
  if (shares_rows(node)) {
    kernel.split = {.rows = node.shape.front(),
                    .max_threads = useful_threads(kCyclesPerElement * static_cast<double>(elements))};
  }
  return kernel;
}

}  // namespace ingot::kernels
