// Sizes that depend on data.
#pragma once

#include "ir/evaluate.h"
#include "ops/common.h"

namespace ingot::ops {

/// The element at a row-major position, followed back through moves and integer arithmetic, so that it reads
/// only what the run alone can know. The same value thus tends to be the same Expr wherever it is met.
Expr traced_element(const Tensor& x, int64_t position, ir::KnownElements& known);

/// Whether an integer is plain arithmetic on dimensions, and so can be one itself.
bool is_plain_size(const Expr& value);

enum class Outside : uint8_t { Fails, IsClamped };
/// An integer as an Index within `allowed`. If it depends on data, this is a symbol with the tightest bounds
/// that can be proved.
Expr to_size(ir::Graph& graph, const Expr& value, ir::Interval allowed = {0, kMaxDimension},
             Outside outside = Outside::Fails);

/// The int32 positions of the true elements of a vector.
Tensor positions_of_true(const Tensor& flags, ir::KnownElements& known);
/// The int64 coordinates of the elements that are not zero, in row-major order: [rank, count].
Tensor non_zero(const Tensor& x, ir::KnownElements& known);
/// The slices along `axis` for which a Bool vector is true. Those past its end are dropped.
Tensor compress(const Tensor& x, const Tensor& keep, int axis, ir::KnownElements& known);

}  // namespace ingot::ops
