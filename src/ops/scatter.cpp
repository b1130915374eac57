// Every scatter is brought to one form: the first axes of the data are indexed, and each update has a
// row-major place among them. Known places that form a box, as in an assignment to a slice, need no table.
// Replacing whole rows is a gather through the inverse of the places. The rest is a serial loop.
#include "ops/scatter.h"

#include "ir/kernel_builder.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

constexpr int64_t kMostKnownPlaces = 1 << 20;

/// The places first + step * j along each axis, for j below count, in row-major order.
struct Box {
  std::vector<int64_t> first;
  std::vector<int64_t> step;
  std::vector<int64_t> count;
};

std::optional<Box> as_box(const std::vector<int64_t>& places, const std::vector<int64_t>& sizes) {
  Box box{sizes, sizes, sizes};
  std::vector<int64_t> expected = {places.front()};
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
    const auto coordinate = [&](size_t k) { return places[k] / stride % sizes[axis]; };
    const size_t run = expected.size();
    const int64_t length = coordinate(places.size() - 1) - coordinate(0);
    box.first[axis] = coordinate(0);
    box.step[axis] =
        length > 0 && run < places.size() ? std::max<int64_t>(coordinate(run) - coordinate(0), 1) : 1;
    box.count[axis] = std::max<int64_t>(length, 0) / box.step[axis] + 1;
    if (run * box.count[axis] > places.size()) return {};
    for (size_t k = 0; k < run * (box.count[axis] - 1); ++k)
      expected.push_back(expected[k] + box.step[axis] * stride);
  }
  return expected == places ? std::optional(box) : std::nullopt;
}

std::optional<Box> known_box(const Tensor& places, const Shape& sizes, ir::KnownElements& known) {
  const auto extents = ir::static_shape(sizes);
  const int64_t count = places.dim(0).as_int().value_or(0);
  if (!extents || count == 0 || count > kMostKnownPlaces) return {};
  const auto& elements = known.of(places.id());
  const auto numbers = elements ? ir::static_shape(*elements) : std::nullopt;
  return numbers ? as_box(*numbers, *extents) : std::nullopt;
}

Tensor update_box(const Tensor& x, const Box& box, const Tensor& updates, const Binary& combine) {
  const auto indexed = static_cast<int>(box.count.size());
  const Tensor patch = reshape(updates, join({ir::to_shape(box.count), tail(x.shape(), indexed)}));
  return x.graph().compute(x.shape(), [&](const Indices& i) {
    Indices at = i;
    Expr is_inside = ir::bool_const(true);
    for (int axis = 0; axis < indexed; ++axis) {
      const Expr offset = i[axis] - box.first[axis];
      at[axis] = offset / box.step[axis];
      is_inside = is_inside & ir::in_bounds({offset}, {(box.count[axis] - 1) * box.step[axis] + 1}) &
                  equal(offset % box.step[axis], 0);
    }
    return select(is_inside, combine ? combine(x(i), patch(at)) : patch(at), x(i));
  });
}

/// Of matrices, whose rows are indexed.
Tensor replace_rows(const Tensor& x, const Tensor& places, const Tensor& updates) {
  const Tensor writers = last_writers(places, x.dim(0));
  return x.graph().compute(x.shape(), [&](const Indices& i) {
    const Expr writer = writers({i[0]});
    const Expr update = updates({clamped_index(writer, updates.dim(0)), i[1]});
    return select(updates.dim(0) > 0, select(writer < 0, x(i), update), x(i));
  });
}

Tensor write_rows(const Tensor& x, const Tensor& places, const Tensor& updates, const Binary& combine) {
  ir::KernelBuilder kernel(x.graph(), x.dtype(), x.shape());
  const ir::Cells& result = kernel.output();
  kernel.loops("i", x.shape(), [&](const Indices& i) { kernel.store(result, i, x(i)); });
  kernel.range("k", 0, places.dim(0), [&](const Expr& k) {
    const ir::Cells row = result.row(kernel.let("place", clamped_index(places({k}), x.dim(0))));
    kernel.range("j", 0, x.dim(1), [&](const Expr& j) {
      kernel.store(row, {j}, combine ? combine(row({j}), updates({k, j})) : updates({k, j}));
    });
  });
  return kernel.build("scatter");
}

/// `target` gives the position along the first `indexed` axes of each update, whose own indices are `outer`.
Tensor scatter(const Tensor& x, int indexed, const Shape& outer,
               const std::function<Indices(const Indices&)>& target, const Tensor& updates,
               const Binary& combine, ir::KnownElements& known) {
  require_same_type({x, updates});
  require_shape(updates, join({outer, tail(x.shape(), indexed)}), "the tensor of updates");
  const Shape sizes = part(x.shape(), 0, indexed);
  const Expr count = ir::element_count(outer);
  require(x.graph(), (ir::element_count(sizes) <= kMaxDimension) & (count <= kMaxDimension),
          "there are too many elements");
  const auto place = [&](const Indices& i) { return ir::cast(DType::I32, ir::flatten(target(i), sizes)); };
  const Tensor places = reshape(x.graph().compute(outer, place), {count});
  if (const auto box = known_box(places, sizes, known)) return update_box(x, *box, updates, combine);
  const Expr length = ir::element_count(tail(x.shape(), indexed));
  const Tensor rows = reshape(x, {ir::element_count(sizes), length});
  const Tensor patches = reshape(updates, {count, length});
  const bool is_serial = combine || length.is(1);
  return reshape(is_serial ? write_rows(rows, places, patches, combine) : replace_rows(rows, places, patches),
                 x.shape());
}

}  // namespace

Tensor last_writers(const Tensor& places, const Expr& size) {
  ir::KernelBuilder kernel(places.graph(), DType::I32, {size});
  kernel.range("i", 0, size, [&](const Expr& i) { kernel.store(kernel.output(), {i}, -1); });
  kernel.range("k", 0, places.dim(0),
               [&](const Expr& k) { kernel.store(kernel.output(), {clamped_index(places({k}), size)}, k); });
  return kernel.build("invert");
}

Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                        const Binary& combine, ir::KnownElements& known) {
  check_element_indices(x, indices, axis, known);
  const auto target = [&](const Indices& i) {
    return replaced(i, axis, safe_index(indices(i), x.dim(axis)));
  };
  return scatter(x, x.rank(), indices.shape(), target, updates, combine, known);
}

Tensor scatter_nd(const Tensor& x, const Tensor& indices, const Tensor& updates, const Binary& combine,
                  ir::KnownElements& known) {
  const Shape sizes = check_nd_indices(x, indices, 0, known);
  const auto target = [&](const Indices& i) { return nd_position(indices, i, sizes); };
  return scatter(x, static_cast<int>(sizes.size()), part(indices.shape(), 0, indices.rank() - 1), target,
                 updates, combine, known);
}

}  // namespace ingot::ops
