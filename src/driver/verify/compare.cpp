#include "driver/verify/compare.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <ranges>

#include "driver/elements.h"

namespace ingot::driver {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

long double distance(long double a, long double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

std::vector<int64_t> indices_of(size_t position, std::vector<int64_t> shape) {
  auto rest = static_cast<int64_t>(position);
  for (int64_t& extent : std::views::reverse(shape)) extent = std::exchange(rest, rest / extent) % extent;
  return shape;
}

}  // namespace

Comparison compare(const ir::Array& found, const ir::Array& expected, std::string_view dtype,
                   double tolerance) {
  const ElementType& type = element_type(dtype);
  Comparison comparison{.tolerance = type.is_float ? tolerance : 0};
  if (found.shape != expected.shape) {
    comparison.error = kInfinity;
    comparison.detail = fmt::format("its shape is [{}], and should be [{}]", fmt::join(found.shape, ", "),
                                    fmt::join(expected.shape, ", "));
    return comparison;
  }
  const size_t count = expected.data.size() / type.size;
  const auto got = [&](size_t i) { return type.load(found.data.data(), i); };
  const auto wanted = [&](size_t i) { return type.load(expected.data.data(), i); };
  // Below the smallest normal float, numbers have lost their precision.
  long double scale = type.is_float ? std::numeric_limits<float>::min() : 1;
  for (size_t i = 0; type.is_float && i < count; ++i) {
    if (std::isfinite(wanted(i))) scale = std::max(scale, std::abs(wanted(i)));
  }
  size_t worst = 0;
  size_t differing = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto error = static_cast<double>(distance(got(i), wanted(i)) / scale);
    differing += error > comparison.tolerance ? 1 : 0;
    if (error <= comparison.error) continue;
    comparison.error = error;
    worst = i;
  }
  if (differing == 0) return comparison;
  const int digits = type.size < 8 ? 10 : 20;
  comparison.detail = fmt::format("{} of {} elements differ; element [{}] is {:.{}g}, and should be {:.{}g}",
                                  differing, count, fmt::join(indices_of(worst, expected.shape), ", "),
                                  got(worst), digits, wanted(worst), digits);
  return comparison;
}

}  // namespace ingot::driver
