// Operators that rearrange elements. A quantised result has the encoding of its source.
#include "ops/movement.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "import/tflite/operators.h"
#include "ops/quantized_elementwise.h"

namespace ingot::import::tflite {
namespace {

/// -1 stands for the rest.
constexpr ir::Interval kSizeOrRest = {-1, ops::kMaxDimension};
constexpr ir::Interval kAnyPosition = {-ops::kMaxDimension, ops::kMaxDimension};

int axis_of(const Layer& layer, int64_t axis) { return ops::to_axis(axis, layer.input().rank()); }

template <class List>
List of_length(size_t count, List values) {
  if (values.size() != count) refuse("an input holds {} numbers, but needs {}", values.size(), count);
  return values;
}

Tensor reshape(const Layer& layer) {
  if (layer.has_input(1) && layer.input(1).rank() == 1)
    return ops::reshape(layer.input(), layer.dimensions(1, kSizeOrRest));
  const std::vector<int> sizes = to_vector(layer.options<schema::Reshape>().new_shape());
  // Old files spell a scalar's shape as [0].
  const bool given = !sizes.empty() && sizes != std::vector{0};
  return ops::reshape(layer.input(), given ? Shape(sizes.begin(), sizes.end()) : layer.stored_output_shape());
}

Tensor squeeze(const Layer& layer) {
  const Tensor& x = layer.input();
  ops::Axes axes;
  for (const int axis : to_vector(layer.options<schema::Squeeze>().axes()))
    axes.push_back(axis_of(layer, axis));
  if (!axes.empty()) return ops::squeeze(x, axes);
  Shape shape = x.shape();
  std::erase(shape, Expr(1));
  return ops::reshape(x, shape);
}

Tensor expand_dims(const Layer& layer) {
  return ops::unsqueeze(layer.input(), {ops::to_axis(layer.integer(1), layer.input().rank() + 1)});
}

Tensor transpose(const Layer& layer) {
  return ops::transpose(layer.input(), ops::to_axes(layer.integers(1), layer.input().rank()));
}

Tensor concatenation(const Layer& layer) {
  const auto& options = layer.options<schema::Concatenation>();
  const int axis = axis_of(layer, options.axis());
  const bool quantized = layer.is_quantized() && layer.has_scales(0);
  std::vector<Tensor> parts;
  parts.reserve(layer.input_count());
  for (int k = 0; k < layer.input_count(); ++k) {
    parts.push_back(quantized ? ops::convert_for_concat(layer.quantized(k), layer.output_encoding())
                              : layer.input(k));
  }
  if (options.activation() != schema::Activation::NONE) ops::unsupported("a fused activation");
  return ops::concat(parts, axis);
}

Tensor pack(const Layer& layer) {
  const int axis = ops::to_axis(layer.options<schema::Pack>().axis(), layer.input().rank() + 1);
  std::vector<Tensor> parts;
  for (int k = 0; k < layer.input_count(); ++k) {
    ops::require_shape(layer.input(k), layer.input().shape(), "a packed tensor");
    parts.push_back(ops::unsqueeze(layer.input(k), {axis}));
  }
  return ops::concat(parts, axis);
}

Outputs unpack(const Layer& layer) {
  const int axis = axis_of(layer, layer.options<schema::Unpack>().axis());
  Outputs parts = ops::split(layer.input(), axis, Shape(layer.output_count(), 1));
  for (Tensor& part : parts) part = ops::squeeze(part, {axis});
  return parts;
}

Outputs split(const Layer& layer) {
  const Tensor& x = layer.input(1);
  const int axis = ops::to_axis(layer.integer(0), x.rank());
  return ops::split(x, axis, Shape(layer.output_count(), x.dim(axis) / layer.output_count()));
}

Outputs split_by_sizes(const Layer& layer) {
  const int axis = axis_of(layer, layer.integer(2));
  Shape sizes = ir::to_shape(layer.integers(1));
  if (const auto open = std::ranges::find(sizes, Expr(-1)); open != sizes.end()) {
    *open = layer.input().dim(axis) - std::accumulate(sizes.begin(), sizes.end(), Expr(1));
  }
  return ops::split(layer.input(), axis, sizes);
}

Tensor slice(const Layer& layer) {
  Tensor result = layer.input();
  const Shape begins = of_length(result.rank(), layer.dimensions(1));
  const Shape sizes = of_length(result.rank(), layer.dimensions(2, kSizeOrRest));
  for (int axis = 0; axis < result.rank(); ++axis) {
    const Tensor whole = result;
    const Expr& length = whole.dim(axis);
    const Expr& begin = begins[axis];
    const Expr size = select(equal(sizes[axis], -1), length - begin, sizes[axis]);
    ops::require(whole.graph(), (begin >= 0) & (size >= 0) & (begin + size <= length),
                 fmt::format("a dimension of {} has no part from {} to {}", to_string(length),
                             to_string(begin), to_string(begin + size)));
    const Expr count = clamp(size, 0, length);
    result = whole.graph().compute(ops::replaced(whole.shape(), axis, count), [&](const ir::Indices& i) {
      return whole(ops::replaced(i, axis, min(begin, length - count) + i[axis]));
    });
  }
  return result;
}

Tensor element_at(const Tensor& x, int axis, const Expr& index) {
  const Expr& size = x.dim(axis);
  ops::require(x.graph(), (index >= -size) & (index < size),
               fmt::format("a dimension of {} has no element {}", to_string(size), to_string(index)));
  return ops::slice_at(x, axis, clamp(select(index < 0, index + size, index), 0, size - 1));
}

Tensor strided_slice(const Layer& layer) {
  const auto& options = layer.options<schema::StridedSlice>();
  const Shape begins = layer.dimensions(1, kAnyPosition, ops::Outside::IsClamped);
  if (begins.size() > ops::kMaxRank) refuse("it slices {} axes", begins.size());
  const Shape ends = of_length(begins.size(), layer.dimensions(2, kAnyPosition, ops::Outside::IsClamped));
  const std::vector<int64_t> steps = of_length(begins.size(), layer.integers(3));
  const int count = static_cast<int>(begins.size());
  Tensor result = layer.input();
  for (int k = 0, axis = 0; k < count; ++k) {
    const auto has = [&](int mask) { return (mask >> k & 1) != 0; };
    if (has(options.ellipsis_mask())) {
      const unsigned later_slices = ~options.new_axis_mask() & ((1U << count) - (2U << k));
      axis = std::max(axis, result.rank() - std::popcount(later_slices));
    } else if (has(options.new_axis_mask())) {
      result = ops::unsqueeze(result, {axis++});
    } else if (axis >= result.rank()) {
      refuse("it slices more axes than shape {} has", ir::to_string(layer.input().shape()));
    } else {
      const Expr far_end = steps[k] > 0 ? ops::kMaxDimension : -ops::kMaxDimension;
      const Expr begin = has(options.begin_mask()) ? -far_end : begins[k];
      if (has(options.shrink_axis_mask())) {
        result = element_at(result, axis, has(options.begin_mask()) ? 0 : begin);
      } else {
        const Expr end = options.end_is_offset() ? begins[k] + ends[k] : ends[k];
        result = ops::slice(result, axis++, begin, has(options.end_mask()) ? far_end : end, steps[k]);
      }
    }
  }
  return result;
}

Tensor reverse(const Layer& layer) {
  Tensor result = layer.input();
  for (const int axis : ops::to_axes(layer.integers(1), result.rank())) {
    result = ops::slice(result, axis, -1, -ops::kMaxDimension, -1);
  }
  return result;
}

/// Amounts for the two ends of each axis.
struct Margins {
  Shape before;
  Shape after;

  /// Input `position` holds a pair for each of `count` axes from `first` on.
  Margins(const Layer& layer, int position, int first, int count)
      : before(layer.input().rank(), 0), after(before) {
    const std::vector<int64_t> pairs = of_length(2 * count, layer.integers(position));
    for (const int64_t amount : pairs) {
      if (amount < 0) refuse("a margin of {} is negative", amount);
    }
    for (int k = 0; k < count; ++k) {
      before[first + k] = pairs[2 * k];
      after[first + k] = pairs[2 * k + 1];
    }
  }
};

/// The stored value that stands for 0.
Expr zero_of(const Layer& layer) {
  const bool quantized = layer.is_quantized() && layer.has_scales(0);
  return ir::int_const(layer.input().dtype(), quantized ? layer.output_encoding().zero_point : 0);
}

Tensor pad(const Layer& layer) {
  const Tensor& x = layer.input();
  const Margins margins(layer, 1, 0, x.rank());
  Expr value = zero_of(layer);
  if (layer.has_input(2)) {
    const Tensor& given = layer.input(2, {x.dtype()});
    const Tensor scalar = ops::reshape(given, {});
    value = given.node().kind == ir::NodeKind::Constant ? ir::constant_element(given.node(), 0) : scalar({});
  }
  return ops::pad(x, margins.before, margins.after, ops::PadMode::Constant, value);
}

Tensor mirror_pad(const Layer& layer) {
  const Margins margins(layer, 1, 0, layer.input().rank());
  const bool symmetric = layer.options<schema::MirrorPad>().symmetric();
  return ops::pad(layer.input(), margins.before, margins.after,
                  symmetric ? ops::PadMode::Symmetric : ops::PadMode::Reflect, {});
}

/// The block of SPACE_TO_BATCH_ND or its inverse, which covers the axes from 1 on.
Shape block_of(const Layer& layer) {
  Shape block = ir::to_shape(layer.integers(1));
  ops::require_valid(block);
  if (std::ssize(block) >= layer.input().rank() || ir::element_count(block).is(0)) {
    refuse("the block {} does not fit shape {}", ir::to_string(block), ir::to_string(layer.input().shape()));
  }
  return block;
}

Tensor space_to_batch(const Layer& layer) {
  const Shape block = block_of(layer);
  const int count = static_cast<int>(block.size());
  const Margins margins(layer, 2, 1, count);
  const Tensor x =
      ops::pad(layer.input(), margins.before, margins.after, ops::PadMode::Constant, zero_of(layer));
  ops::require_valid({ir::element_count(block), x.dim(0)});
  Shape shape = ops::replaced(x.shape(), 0, x.dim(0) * ir::element_count(block));
  for (int k = 0; k < count; ++k) {
    ops::require(x.graph(), equal(x.dim(k + 1) % block[k], 0),
                 "the padded input is not a multiple of the block");
    shape[k + 1] = x.dim(k + 1) / block[k];
  }
  return x.graph().compute(shape, [&](ir::Indices i) {
    const ir::Indices place = ir::unflatten(i[0], ops::join({block, {x.dim(0)}}));
    i[0] = place.back();
    for (int k = 0; k < count; ++k) i[k + 1] = i[k + 1] * block[k] + place[k];
    return x(i);
  });
}

Tensor batch_to_space(const Layer& layer) {
  const Tensor& x = layer.input();
  const Shape block = block_of(layer);
  const int count = static_cast<int>(block.size());
  const Margins crops(layer, 2, 1, count);
  ops::require(x.graph(), equal(x.dim(0) % ir::element_count(block), 0),
               "the batch is not a multiple of the block");
  Shape shape = ops::replaced(x.shape(), 0, x.dim(0) / ir::element_count(block));
  for (int k = 1; k <= count; ++k) shape[k] = x.dim(k) * block[k - 1] - crops.before[k] - crops.after[k];
  ops::require_valid(shape);
  return x.graph().compute(shape, [&](ir::Indices i) {
    ir::Indices place;
    for (int k = 1; k <= count; ++k) {
      place.push_back((i[k] + crops.before[k]) % block[k - 1]);
      i[k] = (i[k] + crops.before[k]) / block[k - 1];
    }
    i[0] = ir::flatten(place, block) * shape[0] + i[0];
    return x(i);
  });
}

Tensor broadcast_to(const Layer& layer) { return ops::broadcast_to(layer.input(), layer.dimensions(1)); }

Tensor tile(const Layer& layer) { return ops::tile(layer.input(), layer.dimensions(1)); }

Tensor depth_to_space(const Layer& layer) {
  return ops::depth_to_space(layer.input(), layer.options<schema::DepthToSpace>().block(),
                             ops::BlockOrder::BlockMajor);
}

Tensor space_to_depth(const Layer& layer) {
  return ops::space_to_depth(layer.input(), layer.options<schema::SpaceToDepth>().block(),
                             ops::BlockOrder::BlockMajor);
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"BROADCAST_TO", broadcast_to},
      {"CONCATENATION", concatenation},
      {"DENSIFY", [](const Layer& layer) { return layer.input(); }},  // as it was read
      {"DEPTH_TO_SPACE", depth_to_space},
      {"EXPAND_DIMS", expand_dims},
      {"MIRROR_PAD", mirror_pad},
      {"PACK", pack},
      {"PAD", pad},
      {"PADV2", pad},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SLICE", slice},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"SPACE_TO_DEPTH", space_to_depth},
      {"SPLIT", split},
      {"SPLIT_V", split_by_sizes},
      {"SQUEEZE", squeeze},
      {"STRIDED_SLICE", strided_slice},
      {"TILE", tile},
      {"TRANSPOSE", transpose},
      {"UNPACK", unpack},
  };
}

}  // namespace ingot::import::tflite
