#include "ops/movement.h"

#include <algorithm>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"

namespace ingot::import::onnx {
namespace {

constexpr ir::Interval kAnyOffset = {-ops::kMaxDimension, ops::kMaxDimension};

/// Gives 0 and -1 their meanings in a shape where only the run tells which entries they are.
Shape resolve_at_run_time(const Tensor& x, Shape shape, bool allow_zero) {
  Expr given = 1;
  for (int axis = 0; Expr & size : shape) {
    if (!allow_zero && axis < x.rank() && size.bounds().min < 0)
      size = select(equal(size, 0), x.dim(axis), size);
    given = given * select(size < 0, 1, size);
    ++axis;
  }
  const Expr count = ir::element_count(x.shape());
  const int64_t most =
      count.bounds().min > 0 ? std::min(count.bounds().max, ops::kMaxDimension) : ops::kMaxDimension;
  for (Expr& size : shape) {
    if (size.bounds().min >= 0) continue;
    const Tensor value =
        x.graph().from_elements(DType::I64, {}, {select(size < 0, count / max(given, 1), size)});
    size = ops::to_size(x.graph(), value({}), {0, most});
  }
  return shape;
}

Tensor reshape(Node& node) {
  const Tensor x = node.input(0);
  Shape shape = node.dimensions(1, {-1, ops::kMaxDimension});
  const bool allow_zero = node.flag("allowzero");
  // A size that comes from a shape is taken as it is, even when it is 0.
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!allow_zero && shape[axis].is(0)) shape[axis] = x.dim(ops::to_axis(axis, x.rank()));
  }
  const auto is_open = [](const Expr& size) { return ir::is_symbol(size) && size.bounds().min < 0; };
  return ops::reshape(
      x, std::ranges::any_of(shape, is_open) ? resolve_at_run_time(x, shape, allow_zero) : shape);
}

Tensor flatten(Node& node) {
  const Tensor x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x.rank(), 1);
  return ops::reshape(
      x, {ir::element_count(ops::part(x.shape(), 0, axis)), ir::element_count(ops::tail(x.shape(), axis))});
}

Tensor squeeze(Node& node) {
  const Tensor x = node.input(0);
  if (const auto axes = node.moved_list("axes", 13, 1)) return ops::squeeze(x, ops::to_axes(*axes, x.rank()));
  // Rank is static, so an open dimension stays, and must not turn out to be 1.
  ops::Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis).is(1)) {
      axes.push_back(axis);
    } else {
      ops::require(node.graph(), not_equal(x.dim(axis), 1),
                   "an open dimension is 1, so Squeeze would change the rank; compile with --input-shapes");
    }
  }
  return ops::squeeze(x, axes);
}

Tensor unsqueeze(Node& node) {
  const Tensor x = node.input(0);
  const auto axes = node.moved_list("axes", 13, 1);
  if (!axes) refuse("the axes are missing");
  return ops::unsqueeze(x, ops::to_axes(*axes, x.rank() + static_cast<int>(axes->size())));
}

Tensor transpose(Node& node) {
  const Tensor x = node.input(0);
  const ops::Axes all = ops::axis_range(0, x.rank());
  return ops::transpose(x, ops::to_axes(node.integers("perm", Integers(all.rbegin(), all.rend())), x.rank()));
}

Tensor expand(Node& node) {
  const Tensor x = node.input(0);
  const Shape shape = node.dimensions(1);
  ops::require_valid(shape);
  return ops::broadcast_to(x, ops::broadcast_shapes(node.graph(), x.shape(), shape));
}

/// The listed axes, or else the first `count`.
ops::Axes axes_or_first(const std::optional<Integers>& listed, int count, int rank) {
  const ops::Axes first = ops::axis_range(0, count);
  return ops::to_axes(listed.value_or(Integers(first.begin(), first.end())), rank);
}

Tensor slice(Node& node) {
  Tensor x = node.input(0);
  const bool old = node.opset() < 10;
  const Shape starts = old ? ir::to_shape(node.wide_integers("starts"))
                           : node.dimensions(1, kAnyOffset, ops::Outside::IsClamped);
  const Shape ends = old ? ir::to_shape(node.wide_integers("ends"))
                         : node.dimensions(2, kAnyOffset, ops::Outside::IsClamped);
  const ops::Axes axes =
      axes_or_first(node.moved_list("axes", 10, 3), static_cast<int>(starts.size()), x.rank());
  const Integers steps = !old && node.has_input(4) ? node.known_integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    refuse("its starts, ends, axes and steps differ in length");
  }
  for (size_t k = 0; k < axes.size(); ++k) x = ops::slice(x, axes[k], starts[k], ends[k], steps[k]);
  return x;
}

Outputs split(Node& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  const int count = node.output_count();
  if (count == 0 || node.integer("num_outputs", count) != count) refuse("it has the wrong number of outputs");
  Shape sizes;
  if (node.opset() < 13 && node.has("split")) {
    sizes = ir::to_shape(node.integers("split"));
  } else if (node.opset() >= 13 && node.has_input(1)) {
    sizes = node.dimensions(1);
  }
  if (sizes.empty()) {
    sizes.assign(count, ceil_div(x.dim(axis), count));
    if (node.opset() >= 18) sizes.back() = x.dim(axis) - sizes.front() * (count - 1);
  }
  if (std::ssize(sizes) != count) refuse("it has {} sizes for {} outputs", sizes.size(), count);
  return ops::split(x, axis, sizes);
}

Tensor concat(Node& node) {
  const std::vector<Tensor> parts = node.all(&Node::input);
  return ops::concat(parts, node.axis(parts.front().rank()));
}

Tensor pad(Node& node) {
  using ops::PadMode;
  const Tensor x = node.input(0);
  const bool old = node.opset() < 11;
  const Shape amounts = old ? ir::to_shape(node.integers("pads")) : node.dimensions(1, kAnyOffset);
  const ops::Axes axes = axes_or_first(
      node.has_input(3) ? std::optional(node.known_integers(3)) : std::nullopt, x.rank(), x.rank());
  if (amounts.size() != 2 * axes.size())
    refuse("it has {} amounts of padding for {} axes", amounts.size(), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    before[axes[k]] = amounts[k];
    after[axes[k]] = amounts[axes.size() + k];
  }
  Expr value = old ? node.real_attribute("value", 0) : 0.0;
  if (!old && node.has_input(2) && !ir::element_count(node.input(2).shape()).is(0)) value = node.scalar(2);
  const auto mode = node.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                                  {"edge", PadMode::Edge},
                                                  {"reflect", PadMode::Reflect},
                                                  {"wrap", PadMode::Wrap}});
  return ops::pad(x, before, after, mode, ir::cast(x.dtype(), value));
}

Tensor center_crop_pad(Node& node) {
  const Tensor x = node.input(0);
  const Shape sizes = node.dimensions(1);
  const ops::Axes axes = axes_or_first(node.has("axes") ? std::optional(node.integers("axes")) : std::nullopt,
                                       x.rank(), x.rank());
  if (sizes.size() != axes.size()) refuse("it has {} sizes for {} axes", sizes.size(), axes.size());
  ops::require_valid(sizes);
  Shape shape = x.shape();
  for (size_t k = 0; k < axes.size(); ++k) shape[axes[k]] = sizes[k];
  return node.graph().compute(shape, [&](Indices i) {
    for (const int axis : axes)
      i[axis] = i[axis] + max(x.dim(axis) - shape[axis], 0) / 2 - max(shape[axis] - x.dim(axis), 0) / 2;
    return x.padded(i, ir::int_const(x.dtype(), 0));
  });
}

Operator by_blocks(Tensor (*rearrange)(const Tensor&, int64_t, ops::BlockOrder)) {
  return [=](Node& node) {
    const auto order = node.choice<ops::BlockOrder>(
        "mode", {{"DCR", ops::BlockOrder::BlockMajor}, {"CRD", ops::BlockOrder::ChannelMajor}});
    return ops::to_channels_first(
        rearrange(ops::to_channels_last(node.input(0)), node.integer("blocksize"), order));
  };
}

Operator along_axis(Tensor (*gather)(const Tensor&, const Tensor&, int, ir::KnownElements&)) {
  return [=](Node& node) {
    const Tensor x = node.input(0);
    return gather(x, node.input(1), node.axis(x.rank(), 0), node.known());
  };
}

Tensor gather_nd(Node& node) {
  const Tensor x = node.input(0);
  const int64_t batch_rank = node.integer("batch_dims", 0);
  if (batch_rank < 0) refuse("the attribute 'batch_dims' is negative");
  return ops::gather_nd(x, node.input(1), ops::to_axis(batch_rank, x.rank()), node.known());
}

Tensor compress(Node& node) {
  const Tensor x = node.has("axis") ? node.input(0) : ops::reshape(node.input(0), {-1});
  return ops::compress(x, node.boolean(1), node.axis(x.rank(), 0), node.known());
}

Tensor triangle(Node& node) {
  const Tensor x = node.input(0);
  ops::require_min_rank(x, 2, "the input");
  const bool upper = node.flag("upper", true);
  const Expr diagonal = ir::cast(DType::I64, node.has_input(1) ? node.scalar(1) : 0);
  return node.graph().compute(x.shape(), [&](const Indices& i) {
    const Expr offset = ir::cast(DType::I64, i.back() - i[i.size() - 2]);
    return select(upper ? offset >= diagonal : offset <= diagonal, x(i), ir::int_const(x.dtype(), 0));
  });
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"Reshape", reshape},
      {"Flatten", flatten},
      {"Squeeze", {squeeze, "the axes must be known"}},
      {"Unsqueeze", {unsqueeze, "the axes must be known"}},
      {"Transpose", transpose},
      {"Expand", expand},
      {"Tile", [](Node& node) { return ops::tile(node.input(0), node.dimensions(1)); }},
      {"Slice", {slice, "the axes and steps must be known"}},
      {"Split", split},
      {"Concat", concat},
      {"Pad", {pad, "the axes must be known"}},
      {"CenterCropPad", center_crop_pad},
      {"DepthToSpace", by_blocks(ops::depth_to_space)},
      {"SpaceToDepth", by_blocks(ops::space_to_depth)},
      {"Gather", along_axis(ops::gather)},
      {"GatherElements", along_axis(ops::gather_elements)},
      {"GatherND", {gather_nd, "the length of an index must be fixed"}},
      {"Compress", compress},
      {"NonZero", [](Node& node) { return ops::non_zero(node.input(0), node.known()); }},
      {"Trilu", triangle},
  };
}

}  // namespace ingot::import::onnx
