#include "ops/sorting.h"

#include "ops/heap.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/scatter.h"
#include "ops/sizes.h"

namespace ingot::ops {
namespace {

/// The positions of each row's `count` greatest keys, greatest first. A heap holds the best so far, so that
/// most keys cost one comparison with its least.
Tensor greatest_keys(const Tensor& keys, const Expr& count) {
  ir::KernelBuilder kernel(keys.graph(), DType::I32, {keys.dim(0), count});
  kernel.for_each_row([&](const Expr& row) {
    Heap best(kernel, keys.dtype(), count, row);
    const auto entry = [&](const Expr& j) { return Heap::Entry{keys({row, j}), ~ir::cast(DType::I32, j)}; };
    kernel.range("j", 0, count, [&](const Expr& j) { best.put(j, entry(j)); });
    best.arrange(count);
    kernel.range("j", count, keys.dim(1), [&](const Expr& j) {
      kernel.branch(entry(j).key > best.at(0).key, [&] { best.replace_least(entry(j), count); });
    });
    kernel.range("j", 0, count, [&](const Expr& j) {
      kernel.store(kernel.output(), {row, count - 1 - j}, ~best.pop(count - j));
    });
  });
  return kernel.build("top_k");
}

Tensor ascending_order(const Tensor& list) { return top_k(list, 0, list.dim(0), Order::Ascending).positions; }

/// The columns of a matrix in lexicographic order: a stable sort by each row, from the last.
Tensor order_of_columns(const Tensor& keys) {
  ir::Graph& graph = keys.graph();
  if (keys.dim(0).is(1)) return ascending_order(slice_at(keys, 0, 0));
  const Tensor unsorted =
      graph.compute({keys.dim(1)}, [](const Indices& i) { return ir::cast(DType::I32, i[0]); });
  const auto sort_by_row = [&](const Expr& turn, const std::vector<Tensor>& order) {
    const Tensor row = take(slice_at(keys, 0, keys.dim(0) - 1 - turn), 0, order[0]);
    return ir::Graph::Iteration{{take(order[0], 0, ascending_order(row))}};
  };
  return graph.loop(keys.dim(0), {}, {unsorted}, sort_by_row).front();
}

}  // namespace

Ranked top_k(const Tensor& x, int axis, const Expr& count, Order order) {
  require(x.graph(), (count >= 0) & (count <= x.dim(axis)),
          fmt::format("{} elements cannot be chosen from {}", to_string(count), to_string(x.dim(axis))));
  const Tensor keys =
      map(x, [&](const Expr& v) { return order == Order::Descending ? sort_key(v) : ~sort_key(v); });
  const Tensor positions = from_rows(greatest_keys(as_rows(keys, axis), count), x.shape(), axis);
  const Tensor values = x.graph().compute(positions.shape(), [&](const Indices& i) {
    return x(replaced(i, axis, clamped_index(positions(i), x.dim(axis))));
  });
  return {values, positions};
}

Distinct unique(const Tensor& x, int axis, bool sorted, ir::KnownElements& known) {
  ir::Graph& graph = x.graph();
  const Expr& size = x.dim(axis);
  const Tensor keys = as_rows(map(x, sort_key), axis);
  const Tensor order = order_of_columns(keys);
  const Tensor ordered = take(keys, 1, order);
  const Tensor differs =
      graph.reduce({size}, ir::Op::Or, {keys.dim(0)}, [&](const Indices& i, const Indices& r) {
        return not_equal(ordered({r[0], i[0]}), ordered({r[0], max(i[0] - 1, 0)}));
      });
  const Tensor is_new = graph.compute({size}, [&](const Indices& i) { return differs(i) | equal(i[0], 0); });
  const Tensor starts = positions_of_true(is_new, known);
  const Tensor groups =
      map(cumulative(cast(DType::I32, is_new), ir::Op::Add, 0, {}), [](const Expr& n) { return n - 1; });

  Distinct found{.firsts = take(order, 0, starts), .inverse = take(groups, 0, last_writers(order, size))};
  found.counts = graph.compute(starts.shape(), [&](const Indices& i) {
    return starts.padded({i[0] + 1}, ir::cast(DType::I32, size)) - starts(i);
  });
  if (!sorted) {
    const Tensor by_first = ascending_order(found.firsts);
    found = {.firsts = take(found.firsts, 0, by_first),
             .inverse = take(last_writers(by_first, starts.dim(0)), 0, found.inverse),
             .counts = take(found.counts, 0, by_first)};
  }
  found.values = take(x, axis, found.firsts);
  return found;
}

}  // namespace ingot::ops
