#include "ops/indexing.h"

#include <algorithm>

namespace ingot::ops {
namespace {

using Elements = std::optional<std::vector<Expr>>;

Expr from_start(const Expr& index, const Expr& size) { return select(index < 0, index + size, index); }

/// Constants are known at any size.
Elements elements_of(const Tensor& indices, ir::KnownElements& known) {
  if (indices.dtype() != DType::I32 && indices.dtype() != DType::I64) {
    refuse("the indices are {}, but must be int32 or int64", name_of(indices.dtype()));
  }
  if (indices.node().kind != ir::NodeKind::Constant) {
    const auto count = ir::element_count(indices.shape()).as_int();
    return count && *count <= kMaxKnownElements ? known.of(indices.id()) : std::nullopt;
  }
  std::vector<Expr> elements(indices.node().data.size() / ir::size_of(indices.dtype()));
  for (int64_t k = 0; Expr & element : elements) {
    element = ir::cast(DType::Index, ir::constant_element(indices.node(), k++));
  }
  return elements;
}

/// The indices, in row-major order, cycle through the axes that have these `sizes`.
void require_in_range(const Tensor& indices, const Elements& elements, const Shape& sizes) {
  ir::Graph& graph = indices.graph();
  const std::string complaint = fmt::format("an index is out of range for {}", ir::to_string(sizes));
  if (elements && std::ranges::all_of(*elements, &Expr::is_const)) {
    std::vector<int64_t> needed(sizes.size(), 0);
    for (size_t k = 0; k < elements->size(); ++k) {
      const int64_t index = std::clamp((*elements)[k].attribute(), -kMaxElements, kMaxElements);
      int64_t& size = needed[k % sizes.size()];
      size = std::max(size, index < 0 ? -index : index + 1);
    }
    for (size_t k = 0; k < sizes.size(); ++k) require(graph, sizes[k] >= needed[k], complaint);
    return;
  }
  for (const Expr& size : sizes) {
    require(graph, (size > 0) | equal(ir::element_count(indices.shape()), 0), complaint);
  }
  if (elements) {
    for (size_t k = 0; k < elements->size(); ++k) {
      const Expr& size = sizes[k % sizes.size()];
      require(graph, ((*elements)[k] >= -size) & ((*elements)[k] < size), complaint);
    }
    return;
  }
  const auto is_in_range = [&](const Indices&, const Indices& r) {
    Expr size = sizes.front();
    for (size_t k = 1; k < sizes.size(); ++k) size = select(equal(r.back(), k), sizes[k], size);
    const Expr index = indices(r);
    return (index >= ir::cast(index.dtype(), -size)) & (index < ir::cast(index.dtype(), size));
  };
  check_at_run_time(graph.reduce({}, ir::Op::And, indices.shape(), is_in_range), complaint);
}

/// The distance between neighbours, if known indices are evenly spaced on one side of zero.
std::optional<int64_t> stride_of(const Elements& elements) {
  if (!elements || elements->empty()) return std::nullopt;
  if (elements->size() == 1) return 0;
  if (!std::ranges::all_of(*elements, &Expr::is_const)) return std::nullopt;
  const auto at = [&](size_t k) { return (*elements)[k].attribute(); };
  for (size_t k = 1; k < elements->size(); ++k) {
    if (at(k) - at(k - 1) != at(1) - at(0) || (at(k) < 0) != (at(0) < 0)) return std::nullopt;
  }
  return at(1) - at(0);
}

}  // namespace

Expr clamped_index(const Expr& element, const Expr& size) {
  return clamp(ir::cast(DType::Index, element), 0, size - 1);
}

Expr safe_index(const Expr& element, const Expr& size) {
  return from_start(clamp(ir::cast(DType::Index, element), -size, size - 1), size);
}

void check_indices(const Tensor& indices, const Expr& size, ir::KnownElements& known) {
  require_in_range(indices, elements_of(indices, known), {size});
}

void check_element_indices(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known) {
  require_rank(indices, x.rank(), "the tensor of indices");
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    require(x.graph(), indices.dim(other) <= x.dim(other), "the tensor of indices is larger than the data");
  }
  check_indices(indices, x.dim(axis), known);
}

Shape check_nd_indices(const Tensor& x, const Tensor& indices, int batch_rank, ir::KnownElements& known) {
  require_min_rank(indices, batch_rank + 1, "the tensor of indices");
  const int64_t depth = fixed(indices.dim(-1), "the length of an index");
  if (depth > x.rank() - batch_rank) {
    refuse("an index of length {} does not fit data of shape {}", depth, ir::to_string(x.shape()));
  }
  require_shape(indices, join({part(x.shape(), 0, batch_rank), tail(indices.shape(), batch_rank)}),
                "the tensor of indices");
  Shape sizes = part(x.shape(), batch_rank, batch_rank + static_cast<int>(depth));
  if (depth > 0) require_in_range(indices, elements_of(indices, known), sizes);
  return sizes;
}

Indices nd_position(const Tensor& indices, const Indices& outer, const Shape& sizes) {
  Indices position;
  for (const Expr& size : sizes)
    position.push_back(safe_index(indices(join({outer, {position.size()}})), size));
  return position;
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known) {
  const Elements elements = elements_of(indices, known);
  const Expr& size = x.dim(axis);
  require_in_range(indices, elements, {size});
  const std::optional<int64_t> stride = stride_of(elements);
  const Shape shape = join({part(x.shape(), 0, axis), indices.shape(), tail(x.shape(), axis + 1)});
  require_valid(shape);
  return x.graph().compute(shape, [&](const Indices& i) {
    const Indices at = part(i, axis, axis + indices.rank());
    const Expr index = elements && stride
                           ? from_start(elements->front(), size) + ir::flatten(at, indices.shape()) * *stride
                           : safe_index(indices(at), size);
    return x(join({part(i, 0, axis), {index}, tail(i, axis + indices.rank())}));
  });
}

Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known) {
  check_element_indices(x, indices, axis, known);
  return x.graph().compute(indices.shape(), [&](const Indices& i) {
    return x(replaced(i, axis, safe_index(indices(i), x.dim(axis))));
  });
}

Tensor gather_nd(const Tensor& x, const Tensor& indices, int batch_rank, ir::KnownElements& known) {
  const Shape sizes = check_nd_indices(x, indices, batch_rank, known);
  const int outer = indices.rank() - 1;
  const Shape shape =
      join({part(indices.shape(), 0, outer), tail(x.shape(), batch_rank + static_cast<int>(sizes.size()))});
  require_valid(shape);
  return x.graph().compute(shape, [&](const Indices& i) {
    return x(join({part(i, 0, batch_rank), nd_position(indices, part(i, 0, outer), sizes), tail(i, outer)}));
  });
}

Tensor take(const Tensor& x, int axis, const Tensor& positions) {
  return x.graph().compute(replaced(x.shape(), axis, positions.dim(0)), [&](const Indices& i) {
    return x(replaced(i, axis, clamped_index(positions({i[axis]}), x.dim(axis))));
  });
}

Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int axis, int batch_axis) {
  const Expr& size = x.dim(axis);
  require_shape(lengths, {x.dim(batch_axis)}, "the list of lengths");
  const auto fits = [&](const Indices&, const Indices& r) {
    const Expr length = ir::cast(DType::I64, lengths(r));
    return (length >= 0) & (length <= ir::cast(DType::I64, size));
  };
  check_at_run_time(x.graph().reduce({}, ir::Op::And, lengths.shape(), fits),
                    "a sequence's length is negative, or more than its steps");
  return x.graph().compute(x.shape(), [&](const Indices& i) {
    const Expr length = clamped_index(lengths({i[batch_axis]}), size + 1);
    return x(replaced(i, axis, select(i[axis] < length, length - 1 - i[axis], i[axis])));
  });
}

Tensor one_hot(const Tensor& indices, int axis, const Expr& depth, const Expr& off, const Expr& on) {
  const Shape shape = join({part(indices.shape(), 0, axis), {depth}, tail(indices.shape(), axis)});
  require_valid(shape);
  return indices.graph().compute(shape, [&](const Indices& i) {
    const Expr index = ir::cast(DType::I64, indices(join({part(i, 0, axis), tail(i, axis + 1)})));
    return select(equal(from_start(index, ir::cast(DType::I64, depth)), ir::cast(DType::I64, i[axis])), on,
                  off);
  });
}

}  // namespace ingot::ops
