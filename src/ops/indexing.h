// Operators whose indices are data. A negative index counts from the end. One that is out of range is refused
// if it is known, and otherwise fails the run; either way, no read leaves its tensor.
#pragma once

#include "ir/evaluate.h"
#include "ops/common.h"

namespace ingot::ops {

/// Replaces `axis` with the axes of `indices`.
Tensor gather(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known);
/// Has the shape of `indices`, which gives each element's position along `axis`.
Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known);
/// The last axis of `indices` holds positions along the axes of `x` that follow the shared batch axes.
Tensor gather_nd(const Tensor& x, const Tensor& indices, int batch_rank, ir::KnownElements& known);
/// Reverses the first elements along `axis`: as many as `lengths` says for each place along `batch_axis`.
Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int axis, int batch_axis);

/// Inserts an axis of size `depth`. An index that is out of range turns nothing on.
Tensor one_hot(const Tensor& indices, int axis, const Expr& depth, const Expr& off, const Expr& on);

/// Replaces `axis` with a list of positions that the compiler made itself, and so does not check.
Tensor take(const Tensor& x, int axis, const Tensor& positions);

// The parts of those, for other operators whose indices are data.
/// An integer as an Index into an axis of this size. Only the second counts from the end.
Expr clamped_index(const Expr& element, const Expr& size);
Expr safe_index(const Expr& element, const Expr& size);
void check_indices(const Tensor& indices, const Expr& size, ir::KnownElements& known);
void check_element_indices(const Tensor& x, const Tensor& indices, int axis, ir::KnownElements& known);
/// Returns the sizes of the axes that are indexed.
Shape check_nd_indices(const Tensor& x, const Tensor& indices, int batch_rank, ir::KnownElements& known);
/// The position that `indices` holds at `outer`.
Indices nd_position(const Tensor& indices, const Indices& outer, const Shape& sizes);

}  // namespace ingot::ops
