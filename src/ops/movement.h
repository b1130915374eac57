// Operators that only rearrange elements. They take every type.
#pragma once

#include <optional>

#include "ops/common.h"

namespace ingot::ops {

/// Axis k of the result is axis `order[k]` of `x`.
Tensor transpose(const Tensor& x, const Axes& order);
/// Between [batch, channels, spatial...] and [batch, spatial..., channels].
Tensor to_channels_last(const Tensor& x);
Tensor to_channels_first(const Tensor& x);

/// A matrix with a row for each line along `axis`, and back. The rows may come back with another length.
Tensor as_rows(const Tensor& x, int axis);
Tensor from_rows(const Tensor& rows, const Shape& original, int axis);

/// One dimension may be -1, for whatever is left.
Tensor reshape(const Tensor& x, Shape shape);
Tensor squeeze(const Tensor& x, const Axes& axes);
/// The axes are those of the result.
Tensor unsqueeze(const Tensor& x, const Axes& axes);
Tensor concat(const std::vector<Tensor>& parts, int axis);
std::vector<Tensor> split(const Tensor& x, int axis, const Shape& sizes);
Tensor tile(const Tensor& x, const Shape& repeats);

/// As in Python: negative positions count from the end, and those outside the axis are clamped.
Tensor slice(const Tensor& x, int axis, const Expr& begin, const Expr& end, int64_t step = 1);
/// Drops an axis, keeping what is at a position that is known to be inside it.
Tensor slice_at(const Tensor& x, int axis, const Expr& position);
Tensor reverse(const Tensor& x, int axis);

enum class PadMode : uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };
/// The position in an axis whose element repeats at `index`, in any mode but the constant one.
Expr source_of_padding(const Expr& index, const Expr& size, PadMode mode);
/// Negative amounts crop. `value` is for the constant mode.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, PadMode mode, const Expr& value);

/// Which varies slowest along the deep channel axis: the place in the block, or the shallow channel.
enum class BlockOrder : uint8_t { BlockMajor, ChannelMajor };
/// Of [batch, height, width, channels].
Tensor depth_to_space(const Tensor& x, int64_t block, BlockOrder order);
Tensor space_to_depth(const Tensor& x, int64_t block, BlockOrder order);

}  // namespace ingot::ops
