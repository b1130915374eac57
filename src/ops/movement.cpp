#include "ops/movement.h"

#include <algorithm>

#include "ops/facts.h"

namespace ingot::ops {
namespace {

/// The least number by which an exporter says "to the end".
constexpr int64_t kFarEnd = 1'000'000'000;

/// A position in a slice, counted from the start and clamped to [low, high].
Expr slice_position(const Expr& position, const Expr& size, const Expr& low, const Expr& high) {
  if (position.bounds().min >= kMaxDimension) return high;
  if (position.bounds().max <= -kMaxDimension) return low;
  if (position.is(0) && low.is(0)) return 0;
  if (position == size) return high;
  if (position.bounds().min < 0 && position.bounds().max >= 0)
    return clamp(select(position < 0, position + size, position), low, high);
  return select(position < 0, max(position + size, low), min(position, high));
}

/// The length of x[a:], x[a:-b] or x[-a:]. Spelled one way, such slices are seen to match and to add up.
std::optional<Expr> length_of_trimmed(const Expr& size, const Expr& begin, const Expr& end) {
  const auto is_near = [](const Expr& x) {
    return x.is_const() && ir::Interval{-kFarEnd, kFarEnd}.contains(x.bounds());
  };
  const bool is_to_the_end = end.bounds().min >= kFarEnd;
  if (!is_near(begin) || !(is_to_the_end || (is_near(end) && end.attribute() < 0))) return {};
  if (begin.attribute() >= 0) return max(size - begin + (is_to_the_end ? 0 : end), 0);
  return is_to_the_end ? std::optional(min(size, -begin)) : std::nullopt;
}

void require_block(const Tensor& x, int64_t block) {
  require_rank(x, 4, "the input");
  if (block < 1) refuse("the block size is {}, but must be positive", block);
  require_valid({block * block});
}

}  // namespace

Tensor transpose(const Tensor& x, const Axes& order) {
  require_rank(x, static_cast<int>(order.size()), "the transposed tensor");
  if (std::ranges::is_sorted(order)) return x;
  Shape shape;
  for (const int axis : order) shape.push_back(x.dim(axis));
  return x.graph().compute(shape, [&](const Indices& i) {
    Indices source(i.size());
    for (size_t axis = 0; axis < i.size(); ++axis) source[order[axis]] = i[axis];
    return x(source);
  });
}

Tensor to_channels_last(const Tensor& x) {
  require_min_rank(x, 2, "an operand");
  Axes order = axis_range(0, x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(x, order);
}

Tensor to_channels_first(const Tensor& x) {
  Axes order = axis_range(0, x.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(x, order);
}

Tensor as_rows(const Tensor& x, int axis) {
  Axes order = axis_range(0, x.rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return reshape(transpose(x, order), {ir::element_count(replaced(x.shape(), axis, 1)), x.dim(axis)});
}

Tensor from_rows(const Tensor& rows, const Shape& original, int axis) {
  return rows.graph().compute(replaced(original, axis, rows.dim(1)), [&](const Indices& i) {
    return rows({ir::flatten(replaced(i, axis, 0), replaced(original, axis, 1)), i[axis]});
  });
}

Tensor reshape(const Tensor& x, Shape shape) {
  const std::string complaint =
      fmt::format("shape {} cannot be reshaped to {}", ir::to_string(x.shape()), ir::to_string(shape));
  if (const auto open = std::ranges::find(shape, Expr(-1)); open != shape.end()) {
    *open = 1;
    require_valid(shape);
    const Fraction rest = ratio_of(x.shape(), shape);
    if (rest.denominator.is(0)) refuse("{}", complaint);
    *open = rest.numerator / rest.denominator;
  }
  require_valid(shape);
  if (shape == x.shape()) return x;
  for (const Expr& dimension : shape) require(x.graph(), dimension >= 0, complaint);
  require(x.graph(), equal(ir::element_count(x.shape()), ir::element_count(shape)), complaint);
  return x.graph().reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (has_axis(axes, axis)) {
      require(x.graph(), equal(x.dim(axis), 1),
              fmt::format("axis {} of shape {} is squeezed, but is not 1", axis, ir::to_string(x.shape())));
    } else {
      shape.push_back(x.dim(axis));
    }
  }
  return x.graph().compute(shape, [&](const Indices& i) {
    Indices source;
    for (int axis = 0, kept = 0; axis < x.rank(); ++axis)
      source.push_back(has_axis(axes, axis) ? 0 : i[kept++]);
    return x(source);
  });
}

Tensor unsqueeze(const Tensor& x, const Axes& axes) {
  Shape shape(x.rank() + axes.size(), 1);
  for (int axis = 0, kept = 0; kept < x.rank(); ++axis) {
    if (!has_axis(axes, axis)) shape[axis] = x.dim(kept++);
  }
  return reshape(x, shape);
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  require_same_type(parts);
  Shape common = parts.front().shape();
  for (const Tensor& part : parts) {
    require_rank(part, parts.front().rank(), "a concatenated tensor");
    for (int k = 0; k < part.rank(); ++k) {
      if (!common[k].is_const() && part.dim(k).is_const()) common[k] = part.dim(k);
    }
  }
  std::vector<Tensor> filled;
  for (const Tensor& part : parts) {
    const Shape shape = replaced(common, axis, part.dim(axis));
    require_shape(part, shape, "a concatenated tensor");
    if (part.dim(axis).is(0)) continue;
    filled.push_back(respelled(part, shape));
  }
  if (filled.size() <= 1) return filled.empty() ? parts.front() : filled.front();
  return parts.front().graph().concat(filled, axis);
}

std::vector<Tensor> split(const Tensor& x, int axis, const Shape& sizes) {
  const std::string complaint =
      fmt::format("a dimension of {} cannot be split into {}", to_string(x.dim(axis)), ir::to_string(sizes));
  Shape starts = {0};
  for (const Expr& size : sizes) {
    require_valid({size});
    require(x.graph(), size >= 0, complaint);
    starts.push_back(starts.back() + size);
  }
  require(x.graph(), equal(starts.back(), x.dim(axis)), complaint);
  std::vector<Tensor> parts;
  parts.reserve(sizes.size());
  for (size_t k = 0; k < sizes.size(); ++k) {
    parts.push_back(x.graph().compute(replaced(x.shape(), axis, sizes[k]), [&](const Indices& i) {
      return x(replaced(i, axis, i[axis] + starts[k]));
    }));
  }
  return parts;
}

Tensor tile(const Tensor& x, const Shape& repeats) {
  require_rank(x, static_cast<int>(repeats.size()), "the tiled tensor");
  require_valid(repeats);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(x.graph(), repeats[axis] >= 0, "a count of repeats is negative");
    shape.push_back(x.dim(axis) * repeats[axis]);
  }
  require_valid(shape);
  return x.graph().compute(shape, [&](Indices i) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!repeats[axis].is(1)) i[axis] = i[axis] % x.dim(axis);
    }
    return x(i);
  });
}

Tensor slice(const Tensor& x, int axis, const Expr& begin, const Expr& end, int64_t step) {
  if (step == 0) refuse("the step of a slice is 0");
  step = std::clamp(step, -kMaxDimension, kMaxDimension);
  const Expr& size = x.dim(axis);
  const Expr high = step > 0 ? size : size - 1;
  const Expr first = given_facts(x.graph(), slice_position(begin, size, step > 0 ? 0 : min(high, 0), high));
  // Checking that the end is that far keeps an open dimension in its plain form.
  const bool is_to_the_end = !size.is_const() && end.bounds().min >= kFarEnd;
  if (is_to_the_end) require(x.graph(), size <= end, "a sliced dimension is too large");
  const Expr stop =
      is_to_the_end ? high : given_facts(x.graph(), slice_position(end, size, step > 0 ? 0 : -1, high));
  const Expr distance = step > 0 ? stop - first : first - stop;
  if (step == 1 && distance == size) return x;
  const std::optional<Expr> trimmed =
      step > 0 && !size.is_const() ? length_of_trimmed(size, begin, end) : std::nullopt;
  const Expr length = distance == size ? size : given_facts(x.graph(), trimmed.value_or(max(distance, 0)));
  const Expr count = ceil_div(length, std::abs(step));
  return x.graph().compute(replaced(x.shape(), axis, count),
                           [&](const Indices& i) { return x(replaced(i, axis, first + i[axis] * step)); });
}

Tensor slice_at(const Tensor& x, int axis, const Expr& position) {
  return x.graph().compute(
      join({part(x.shape(), 0, axis), tail(x.shape(), axis + 1)}),
      [&](const Indices& i) { return x(join({part(i, 0, axis), {position}, tail(i, axis)})); });
}

Tensor reverse(const Tensor& x, int axis) {
  return x.graph().compute(x.shape(),
                           [&](const Indices& i) { return x(replaced(i, axis, x.dim(axis) - 1 - i[axis])); });
}

Expr source_of_padding(const Expr& index, const Expr& size, PadMode mode) {
  if (mode == PadMode::Edge) return clamp(index, 0, size - 1);
  if (mode == PadMode::Wrap) return index % size;
  const Expr last = mode == PadMode::Reflect ? 2 * size - 2 : 2 * size - 1;
  const Expr phase = index % max(mode == PadMode::Reflect ? last : last + 1, 1);
  return min(phase, last - phase);
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, PadMode mode, const Expr& value) {
  Shape shape;
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const Expr& amount : {before[axis], after[axis]}) {
      const int64_t known = amount.as_int().value_or(0);
      if (known > kMaxDimension || known < -kMaxDimension) refuse("a padding of {} is too large", known);
    }
    shape.push_back(x.dim(axis) + before[axis] + after[axis]);
    kept.push_back(x.dim(axis) + min(before[axis], 0) + min(after[axis], 0));
    if (shape[axis] == x.dim(axis) && before[axis].is(0)) continue;
    require(x.graph(), shape[axis] >= 0, "negative padding crops more than there is");
    if (mode != PadMode::Constant) {
      require(x.graph(), (kept[axis] > 0) | equal(shape[axis], 0), "an empty axis has nothing to pad with");
    }
  }
  require_valid(shape);
  return x.graph().compute(shape, [&](Indices i) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool grows = before[axis].bounds().max > 0 || after[axis].bounds().max > 0;
      if (mode == PadMode::Constant || !grows) {
        i[axis] = i[axis] - before[axis];
      } else {
        i[axis] = source_of_padding(i[axis] - max(before[axis], 0), kept[axis], mode) - min(before[axis], 0);
      }
    }
    return mode == PadMode::Constant ? x.padded(i, value) : x(i);
  });
}

Tensor depth_to_space(const Tensor& x, int64_t block, BlockOrder order) {
  require_block(x, block);
  const int64_t area = block * block;
  require(x.graph(), equal(x.dim(3) % area, 0), "the channels are not a multiple of the block's area");
  const Shape shape = {x.dim(0), x.dim(1) * block, x.dim(2) * block, x.dim(3) / area};
  require_valid(shape);
  return x.graph().compute(shape, [&](const Indices& i) {
    const Expr place = i[1] % block * block + i[2] % block;
    const Expr channel = order == BlockOrder::BlockMajor ? place * shape[3] + i[3] : i[3] * area + place;
    return x({i[0], i[1] / block, i[2] / block, channel});
  });
}

Tensor space_to_depth(const Tensor& x, int64_t block, BlockOrder order) {
  require_block(x, block);
  const int64_t area = block * block;
  require(x.graph(), equal(x.dim(1) % block, 0) & equal(x.dim(2) % block, 0),
          "the height and width are not multiples of the block size");
  const Shape shape = {x.dim(0), x.dim(1) / block, x.dim(2) / block, x.dim(3) * area};
  require_valid(shape);
  return x.graph().compute(shape, [&](const Indices& i) {
    const Expr place = order == BlockOrder::BlockMajor ? i[3] / x.dim(3) : i[3] % area;
    const Expr channel = order == BlockOrder::BlockMajor ? i[3] % x.dim(3) : i[3] / area;
    return x({i[0], i[1] * block + place / block, i[2] * block + place % block, channel});
  });
}

}  // namespace ingot::ops
