// Operators that rearrange elements. A quantised result has the encoding of its source.
#include "ops/movement.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "import/tflite/operators.h"
#include "ops/indexing.h"
#include "ops/quantized_elementwise.h"

namespace ingot::import::tflite {
namespace {

int axis_of(const Layer& layer, int64_t axis) { return ops::to_axis(axis, layer.input().rank()); }

/// An input that holds `each` numbers for each of `count` axes.
std::vector<int64_t> per_axis(const Layer& layer, int position, size_t count, size_t each = 1) {
  std::vector<int64_t> values = layer.integers(position);
  if (values.size() != count * each)
    refuse("input {} holds {} numbers, but needs {}", position, values.size(), count * each);
  return values;
}

Tensor reshape(const Layer& layer) {
  if (layer.has_input(1) && layer.input(1).rank() == 1)
    return ops::reshape(layer.input(), ir::to_shape(layer.integers(1)));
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
  const bool quantized = layer.is_8_bit() && layer.has_scales(0);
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
  const std::vector<int64_t> begins = per_axis(layer, 1, result.rank());
  const std::vector<int64_t> sizes = per_axis(layer, 2, result.rank());
  for (int axis = 0; axis < result.rank(); ++axis) {
    const int64_t length = ops::fixed(result.dim(axis), "a sliced dimension");
    const int64_t end = sizes[axis] == -1 ? length : begins[axis] + sizes[axis];
    if (begins[axis] < 0 || end < begins[axis] || end > length) {
      refuse("a dimension of {} has no part from {} to {}", length, begins[axis], end);
    }
    result = ops::slice(result, axis, begins[axis], end);
  }
  return result;
}

Tensor strided_slice(const Layer& layer) {
  const auto& options = layer.options<schema::StridedSlice>();
  const std::vector<int64_t> begins = layer.integers(1);
  if (begins.size() > ops::kMaxRank) refuse("it slices {} axes", begins.size());
  const std::vector<int64_t> ends = per_axis(layer, 2, begins.size());
  const std::vector<int64_t> steps = per_axis(layer, 3, begins.size());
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
      const int64_t far_end = steps[k] > 0 ? ops::kMaxDimension : -ops::kMaxDimension;
      const int64_t begin = has(options.begin_mask()) ? -far_end : begins[k];
      if (has(options.shrink_axis_mask())) {
        const int64_t index = has(options.begin_mask()) ? 0 : begin;
        result = ops::squeeze(ops::slice(result, axis, index, index == -1 ? ops::kMaxDimension : index + 1),
                              {axis});
      } else {
        const int64_t end = options.end_is_offset() ? begins[k] + ends[k] : ends[k];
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
    const std::vector<int64_t> pairs = per_axis(layer, position, count, 2);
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
  const bool quantized = layer.is_8_bit() && layer.has_scales(0);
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

Tensor gather(const Layer& layer) {
  const auto& options = layer.options<schema::Gather>();
  if (options.batch_dims() != 0) ops::unsupported("a batch_dims of {}", options.batch_dims());
  return ops::gather(layer.input(), layer.input(1), axis_of(layer, options.axis()), layer.known());
}

Tensor gather_nd(const Layer& layer) {
  return ops::gather_nd(layer.input(), layer.input(1), 0, layer.known());
}

Tensor shape(const Layer& layer) {
  const Tensor& x = layer.input();
  return x.graph().from_elements(layer.output_type() == DType::I64 ? DType::I64 : DType::I32, {x.rank()},
                                 x.shape());
}

Tensor fill(const Layer& layer) {
  return ops::broadcast_to(ops::reshape(layer.input(1), {}), ir::to_shape(layer.integers(0)));
}

Tensor broadcast_to(const Layer& layer) {
  return ops::broadcast_to(layer.input(), ir::to_shape(layer.integers(1)));
}

Tensor tile(const Layer& layer) { return ops::tile(layer.input(), ir::to_shape(layer.integers(1))); }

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
      {"DEPTH_TO_SPACE", depth_to_space},
      {"EXPAND_DIMS", expand_dims},
      {"FILL", fill},
      {"GATHER", gather},
      {"GATHER_ND", gather_nd},
      {"MIRROR_PAD", mirror_pad},
      {"PACK", pack},
      {"PAD", pad},
      {"PADV2", pad},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SHAPE", shape},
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
