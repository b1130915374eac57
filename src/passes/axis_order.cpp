#include "passes/axis_order.h"

#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"

namespace ingot::passes {

using namespace ir;

AxisOrder::AxisOrder(Indices variables, const Shape& shape) : variables_(std::move(variables)) {
  for (size_t axis = 0; axis < shape.size(); ++axis) digits_.push_back({axis, shape[axis], 1});
}

void AxisOrder::drop_unit_axes() {
  std::erase_if(digits_, [](const Digit& digit) { return digit.extent.is(1); });
}

std::pair<Indices, Expr> AxisOrder::over_digits(const Expr& expr) const {
  Indices digits;
  for (const Digit& digit : digits_)
    digits.push_back(counter("d" + std::to_string(digits.size()), digit.extent));
  return {digits, substitute(expr, ir::bind(variables_, join(digits)))};
}

bool AxisOrder::split_once(const Expr& position) {
  const auto [digits, spelled] = over_digits(position);
  for (const Expr& remainder : find_all(Op::Rem, {spelled})) {
    const auto place = std::ranges::find(digits, remainder.arg(0)) - digits.begin();
    const std::optional<int64_t> radix = remainder.arg(1).as_int();
    if (place == std::ssize(digits) || !radix || *radix < 2) continue;
    const Digit whole = digits_[place];
    if (!(whole.extent % *radix).is(0)) continue;
    digits_[place] = {whole.axis, *radix, whole.scale};
    digits_.insert(digits_.begin() + place, {whole.axis, whole.extent / *radix, whole.scale * *radix});
    return true;
  }
  return false;
}

void AxisOrder::split_for(const Expr& position) {
  while (split_once(position)) {
  }
}

void AxisOrder::sort_like(const Expr& read) {
  const auto [digits, spelled] = over_digits(read);
  // The innermost index that uses a digit, and then its stride within that index, larger first.
  using Key = std::pair<int, int64_t>;
  std::vector<std::pair<Key, Digit>> keyed;
  Key key{-1, 0};
  for (size_t place = 0; place < digits.size(); ++place) {
    for (int dimension = 0; const Expr& index : spelled.args()) {
      if (!digits[place].is_const() && contains(index, digits[place])) {
        key = {dimension, -std::abs(estimate(stride_of(index, digits[place]).value_or(1)))};
      }
      ++dimension;
    }
    keyed.emplace_back(key, digits_[place]);
  }
  std::ranges::stable_sort(keyed, {}, &std::pair<Key, Digit>::first);
  std::ranges::transform(keyed, digits_.begin(), &std::pair<Key, Digit>::second);
}

void AxisOrder::move_last(size_t axis) {
  std::ranges::stable_partition(digits_, [axis](const Digit& digit) { return digit.axis != axis; });
}

Shape AxisOrder::shape() const {
  Shape extents(digits_.size());
  std::ranges::transform(digits_, extents.begin(), &Digit::extent);
  return extents;
}

std::vector<int> AxisOrder::axes() const {
  std::vector<int> axes(digits_.size());
  std::ranges::transform(digits_, axes.begin(), &Digit::axis);
  return axes;
}

Indices AxisOrder::join(const Indices& digits) const {
  Indices axes(variables_.size(), 0);
  for (size_t place = 0; const Digit& digit : digits_) {
    axes[digit.axis] = axes[digit.axis] + digits[place++] * digit.scale;
  }
  return axes;
}

Indices AxisOrder::split(const Indices& axes) const {
  Indices digits;
  for (const Digit& digit : digits_) {
    const bool leading = std::ranges::none_of(
        digits_, [&](const Digit& other) { return other.axis == digit.axis && other.scale > digit.scale; });
    const Expr shifted = axes[digit.axis] / digit.scale;
    digits.push_back(leading ? shifted : shifted % digit.extent);
  }
  return digits;
}

}  // namespace ingot::passes
