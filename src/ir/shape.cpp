#include "ir/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/rewrite.h"

namespace ingot::ir {

Shape to_shape(const std::vector<int64_t>& dimensions) { return {dimensions.begin(), dimensions.end()}; }

std::optional<std::vector<int64_t>> static_shape(const Shape& shape) {
  if (!std::ranges::all_of(shape, &Expr::is_const)) return {};
  std::vector<int64_t> dimensions(shape.size());
  std::ranges::transform(shape, dimensions.begin(), &Expr::attribute);
  return dimensions;
}

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr& dimension : shape) count = count * dimension;
  return count;
}

int64_t estimate(const Expr& dimension) {
  constexpr int64_t kTypicalSymbol = 64;
  if (dimension.is_const()) return dimension.attribute();
  const Expr typical = rewrite(dimension, [&](const Expr& part) {
    return part.op() == Op::Var ? Expr(std::clamp(kTypicalSymbol, part.bounds().min, part.bounds().max))
                                : part;
  });
  return std::max<int64_t>(typical.as_int().value_or(kTypicalSymbol), 1);
}

Expr flatten(const Indices& indices, const Shape& shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + indices.at(axis);
  return position;
}

Indices unflatten(const Expr& position, const Shape& shape) {
  Indices indices(shape.size(), 0);
  const auto outermost = std::ranges::find_if(shape, [](const Expr& extent) { return !extent.is(1); });
  const auto first = static_cast<size_t>(outermost - shape.begin());
  Expr stride = 1;
  for (size_t axis = shape.size(); axis-- > first;) {
    indices[axis] = axis == first ? position / stride : position / stride % shape[axis];
    stride = stride * shape[axis];
  }
  return indices;
}

// Axes are matched in groups of equal size, so that one which the reshape leaves alone keeps its plain index.
Indices reshape_indices(const Indices& indices, const Shape& from, const Shape& to) {
  const auto part = [](const std::vector<Expr>& all, size_t begin, size_t end) {
    return std::vector<Expr>(all.begin() + static_cast<ptrdiff_t>(begin),
                             all.begin() + static_cast<ptrdiff_t>(end));
  };
  Indices result;
  size_t from_begin = 0;
  const auto close_group = [&](size_t from_end, size_t to_end) {
    const Expr position = flatten(part(indices, from_begin, from_end), part(from, from_begin, from_end));
    std::ranges::copy(unflatten(position, part(to, result.size(), to_end)), std::back_inserter(result));
    from_begin = from_end;
  };
  for (size_t from_end = 1; from_end < from.size(); ++from_end) {
    const Expr count = element_count(part(from, from_begin, from_end));
    for (size_t to_end = result.size(); to_end < to.size(); ++to_end) {
      if (element_count(part(to, result.size(), to_end)) != count) continue;
      close_group(from_end, to_end);
      break;
    }
  }
  close_group(from.size(), to.size());
  return result;
}

Expr in_bounds(const Indices& indices, const Shape& shape) {
  Expr inside = bool_const(true);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    inside = inside & (indices.at(axis) >= 0) & (indices[axis] < shape[axis]);
  }
  return inside;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dimensions;
  dimensions.reserve(shape.size());
  for (const Expr& dimension : shape) dimensions.push_back(to_string(dimension));
  return fmt::format("[{}]", fmt::join(dimensions, ", "));
}

}  // namespace ingot::ir
