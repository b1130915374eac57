// A row is one output. Its terms are taken several vectors at a time, and the lanes are folded at the end.
#include <algorithm>
#include <bit>

#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"

namespace ingot::kernels {
namespace {

using namespace ir;

constexpr int64_t kMostAccumulators = 4;

void add_terms(const Context& context, const Node& node, const Indices& outputs, Indices steps,
               const std::vector<Lanes>& vectors, const std::vector<Expr>& totals, Builder& builder) {
  Block updates;
  steps.emplace_back();
  for (size_t place = 0; const Lanes& lanes : vectors) {
    steps.back() = lanes.index();
    const Bindings bindings = passes::bind_axes(node, outputs, steps);
    const auto vector = [&](const Expr& expr) {
      return expr.defined() ? lanes.vector(context.operands.lower(substitute(expr, bindings), lanes)) : expr;
    };
    const Expr& total = totals[place++];
    const Expr grown = accumulate(node, total, vector(node.term), vector(node.weight));
    updates.emplace_back(Assign{total, select(lanes.vectorize(lanes.valid), grown, total)});
  }
  builder.add_together(std::move(updates));
}

}  // namespace

Kernel generate_reduce(const Context& context, const Nest& nest, int lanes) {
  const Node& node = nest.node;
  const int64_t length = estimate(node.reduction.back());
  if (!context.target.is_c && length < lanes)
    lanes = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(length)));
  const Panels panels{node.reduction.back(), lanes, std::clamp<int64_t>(length / lanes, 1, kMostAccumulators),
                      false};
  const Expr rows = element_count(node.shape);

  Builder builder;
  builder.loop("row", kernel_frame().row_begin, kernel_frame().row_end, rows, [&](const Expr& row) {
    const Indices outputs = unflatten(row, node.shape);
    std::vector<Expr> totals(panels.vectors);
    for (Expr& total : totals) {
      total = builder.mutable_variable("total", identity_of(node.reducer, {node.accumulator_type, lanes}));
    }
    Shape loops = node.reduction;
    loops.back() = panels.count();
    builder.loops("r", loops, [&](const Indices& steps) {
      panels.with_vectors(builder, steps.back(), [&](const std::vector<Lanes>& vectors) {
        add_terms(context, node, outputs, {steps.begin(), steps.end() - 1}, vectors, totals, builder);
      });
    });
    Expr all = totals.front();
    for (size_t place = 1; place < totals.size(); ++place) all = apply(node.reducer, {all, totals[place]});
    builder.add(
        finish_outputs(context, nest, outputs, {}, builder.let("total", fold_lanes(node.reducer, all))));
  });

  const int64_t row_cycles =
      passes::element_estimate(node.reduction) / lanes * cost_of(node.summand()) + cost_of(Op::Fold);
  Kernel kernel;
  kernel.function = {"reduce", {}, builder.finish()};
  kernel.split = {.rows = rows,
                  .max_threads = useful_threads(static_cast<double>(estimate(rows) * row_cycles))};
  return kernel;
}

}  // namespace ingot::kernels
