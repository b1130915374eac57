// A map whose source is contiguous along another axis than its output. A square of outputs is computed with
// lanes along that axis, turned over in registers, and stored with lanes along the channels.
#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"

namespace ingot::kernels {
namespace {

using namespace ir;

/// Swaps the off-diagonal blocks of each size in turn.
void turn_over(std::vector<Expr>& square) {
  const int size = static_cast<int>(square.size());
  for (int block = size / 2; block > 0; block /= 2) {
    std::vector<int> upper(size);
    std::vector<int> lower(size);
    for (int lane = 0; lane < size; ++lane) {
      upper[lane] = (lane & block) == 0 ? lane : size + lane - block;
      lower[lane] = upper[lane] + block;
    }
    for (int row = 0; row < size; ++row) {
      if ((row & block) != 0) continue;
      const Expr top = square[row];
      square[row] = ir::shuffle(top, square[row + block], upper);
      square[row + block] = ir::shuffle(top, square[row + block], lower);
    }
  }
}

}  // namespace

Kernel generate_transpose(const Context& context, const Nest& nest, int lanes, size_t source_axis) {
  const Node& node = nest.node;
  const KernelFrame& frame = kernel_frame();
  Shape grid(node.shape.begin(), node.shape.end() - 1);
  grid[source_axis] = ceil_div(grid[source_axis], lanes);
  const Expr panels = ceil_div(node.shape.back(), lanes);
  const auto lanes_at = [&](const Expr& place, const Expr& extent) {
    Lanes vector{lanes, place * lanes};
    vector.valid = vector.index() < extent;
    return vector;
  };

  Builder builder;
  builder.loop("row", frame.row_begin, frame.row_end, element_count(grid), [&](const Expr& row) {
    builder.loop("panel", frame.channel_begin / lanes, ceil_div(frame.channel_end, lanes), panels,
                 [&](const Expr& panel) {
                   Indices indices = unflatten(row, grid);
                   const Lanes along = lanes_at(indices[source_axis], node.shape[source_axis]);
                   const Lanes across = lanes_at(panel, node.shape.back());
                   indices.emplace_back();
                   const auto at = [&](const Expr& expr, const Expr& source_index, const Expr& channel) {
                     indices[source_axis] = source_index;
                     indices.back() = channel;
                     return substitute(expr, ir::bind(node.axes(), indices));
                   };
                   std::vector<Expr> square;
                   for (int lane = 0; lane < lanes; ++lane) {
                     const Expr channel = across.first + lane;
                     const Expr value = context.operands.lower(at(node.value, along.index(), channel), along,
                                                               channel < node.shape.back());
                     square.push_back(builder.let("line", along.vector(value)));
                   }
                   turn_over(square);
                   Block stores;
                   for (int lane = 0; lane < lanes; ++lane) {
                     const Expr line = along.first + lane;
                     const Expr valid = line < node.shape[source_axis];
                     if (valid.is(0)) break;
                     stores.emplace_back(context.operands.store(at(nest.destination, line, across.index()),
                                                                square[lane], across, valid));
                   }
                   builder.add_together(std::move(stores));
                 });
  });

  const int64_t cycles = passes::element_estimate(node.shape) / lanes * (cost_of(node.value) + 3);
  Kernel kernel;
  kernel.function = {"transpose", {}, builder.finish()};
  kernel.split = {
      element_count(grid), 1, node.shape.back(), lanes, false, useful_threads(static_cast<double>(cycles))};
  return kernel;
}

}  // namespace ingot::kernels
