#include "ops/resize.h"

#include <algorithm>

#include "import/onnx/operators.h"
#include "ops/sampling.h"

namespace ingot::import::onnx {
namespace {

using ops::Coordinates;
using ops::Fraction;
using ops::Interpolation;
using ops::Rounding;

/// What one axis is resized to.
struct Goal {
  int axis = 0;
  Expr size;
  Fraction scale;
};

Interpolation interpolation_of(Node& node) {
  return node.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                             {"linear", Interpolation::Linear},
                                             {"bilinear", Interpolation::Linear},
                                             {"cubic", Interpolation::Cubic}});
}

Tensor image_of(Node& node) {
  return interpolation_of(node) == Interpolation::Nearest ? node.input(0) : node.real(0);
}

std::vector<Goal> goals_by_scale(const Tensor& x, const ops::Axes& axes, const std::vector<float>& scales) {
  if (scales.size() != axes.size()) refuse("it has {} scales for {} axes", scales.size(), axes.size());
  std::vector<Goal> goals;
  for (size_t k = 0; k < axes.size(); ++k) {
    const Fraction scale = ops::to_fraction(scales[k]);
    goals.push_back({axes[k], x.dim(axes[k]) * scale.numerator / scale.denominator, scale});
  }
  return goals;
}

std::vector<Goal> goals_by_size(const Tensor& x, const ops::Axes& axes, const Shape& sizes) {
  if (sizes.size() != axes.size()) refuse("it has {} sizes for {} axes", sizes.size(), axes.size());
  ops::require_valid(sizes);
  std::vector<Goal> goals;
  goals.reserve(axes.size());
  for (size_t k = 0; k < axes.size(); ++k) {
    goals.push_back({axes[k], sizes[k], ops::ratio_of({sizes[k]}, {x.dim(axes[k])})});
  }
  return goals;
}

/// Gives all axes the smallest of their scales, or the largest.
void keep_aspect_ratio(const Tensor& x, std::vector<Goal>& goals, bool largest) {
  if (goals.empty()) return;
  Fraction common = goals.front().scale;
  for (const Goal& goal : goals) {
    const Expr is_larger =
        goal.scale.numerator * common.denominator > common.numerator * goal.scale.denominator;
    const Expr wins = largest ? is_larger : ~is_larger;
    common = {select(wins, goal.scale.numerator, common.numerator),
              select(wins, goal.scale.denominator, common.denominator)};
  }
  for (Goal& goal : goals) {
    goal.scale = common;
    goal.size = (2 * x.dim(goal.axis) * common.numerator + common.denominator) / (2 * common.denominator);
  }
}

/// Upsample, and Resize at opset 10, leave the rounding unsaid; their test cases round up when shrinking.
Tensor upsample(Node& node) {
  Tensor x = image_of(node);
  const std::vector<float> scales = node.opset() < 9 ? node.reals("scales") : node.known_reals(1);
  for (const Goal& goal : goals_by_scale(x, ops::axis_range(0, x.rank()), scales)) {
    x = ops::resize(x, goal.axis, goal.size, goal.scale,
                    {.interpolation = interpolation_of(node),
                     .rounding = scales[goal.axis] < 1 ? Rounding::Up : Rounding::Down});
  }
  return x;
}

ops::Resampling resampling_of(Node& node) {
  return {.interpolation = interpolation_of(node),
          .coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                                  {{"half_pixel", Coordinates::HalfPixel},
                                                   {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                                   {"pytorch_half_pixel", Coordinates::HalfPixelOrZero},
                                                   {"align_corners", Coordinates::AlignCorners},
                                                   {"asymmetric", Coordinates::Asymmetric},
                                                   {"tf_half_pixel_for_nn", Coordinates::PixelCenter},
                                                   {"tf_crop_and_resize", Coordinates::AlignCorners}}),
          .rounding = node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                             {"round_prefer_ceil", Rounding::HalfUp},
                                                             {"floor", Rounding::Down},
                                                             {"ceil", Rounding::Up}}),
          .cubic_coefficient = node.real_attribute("cubic_coeff_a", -0.75),
          .exclude_outside = node.flag("exclude_outside"),
          .antialias = node.flag("antialias")};
}

/// Input 1 holds where each goal's crop starts, and then where each ends.
Tensor crop_and_resize(Node& node, Tensor x, const std::vector<Goal>& goals, const ops::Resampling& how) {
  const Tensor bounds = node.real(1);
  ops::require_shape(bounds, {2 * goals.size()}, "the region");
  const auto bound = [&](size_t k) {
    return ops::traced_element(bounds, static_cast<int64_t>(k), node.known());
  };
  for (size_t k = 0; k < goals.size(); ++k) {
    x = ops::crop_and_resize(x, goals[k].axis, goals[k].size, bound(k), bound(goals.size() + k), how,
                             node.real_attribute("extrapolation_value", 0));
  }
  return x;
}

Tensor resize(Node& node) {
  if (node.opset() < 11) return upsample(node);
  // These are for tf_crop_and_resize alone.
  node.ignore_input(1);
  node.ignore("extrapolation_value");
  const ops::Resampling how = resampling_of(node);
  Tensor x = image_of(node);
  const ops::Axes axes =
      node.has("axes") ? ops::to_axes(node.integers("axes"), x.rank()) : ops::axis_range(0, x.rank());
  const auto is_given = [&](int position) {
    return node.has_input(position) && !ir::element_count(node.input(position).shape()).is(0);
  };
  const bool by_scale = is_given(2);
  if (by_scale == is_given(3)) refuse("it needs either scales or sizes");
  std::vector<Goal> goals =
      by_scale ? goals_by_scale(x, axes, node.known_reals(2)) : goals_by_size(x, axes, node.dimensions(3));
  const auto largest = node.choice<std::optional<bool>>(
      "keep_aspect_ratio_policy", {{"stretch", std::nullopt}, {"not_larger", false}, {"not_smaller", true}});
  if (largest && !by_scale) keep_aspect_ratio(x, goals, *largest);
  if (node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return crop_and_resize(node, x, goals, how);
  for (const Goal& goal : goals) x = ops::resize(x, goal.axis, goal.size, goal.scale, how);
  return x;
}

}  // namespace

OperatorTable resize_operators() {
  return {{"Resize",
           {resize,
            "scales must be known; `tf_crop_and_resize` takes neither `antialias` nor `exclude_outside`"}},
          {"Upsample", {upsample, "scales must be known"}}};
}

}  // namespace ingot::import::onnx
