#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace ingot::ir {

/// A dimension is always an Index Expr; a static one is a literal.
using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;

Shape to_shape(const std::vector<int64_t>& dimensions);
/// The dimensions, if all are static.
std::optional<std::vector<int64_t>> static_shape(const Shape& shape);
Expr element_count(const Shape& shape);
/// For cost models: the size of a static dimension, or a typical value of a symbolic one.
int64_t estimate(const Expr& dimension);

/// Row-major position of an element, and its inverse.
Expr flatten(const Indices& indices, const Shape& shape);
Indices unflatten(const Expr& position, const Shape& shape);
/// Where the element at `indices` of shape `from` is found in the same elements seen with shape `to`.
Indices reshape_indices(const Indices& indices, const Shape& from, const Shape& to);
/// The condition that `indices` lie inside `shape`.
Expr in_bounds(const Indices& indices, const Shape& shape);

/// "[1, 3, batch]"
std::string to_string(const Shape& shape);

}  // namespace ingot::ir
