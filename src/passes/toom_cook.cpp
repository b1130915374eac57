// A point and its negative share the sums of their even and of their odd terms.
#include "passes/toom_cook.h"

#include <array>
#include <cmath>
#include <span>

namespace ingot::passes {
namespace {

using ir::Expr;

/// Starts with one that needs no multiplication.
Expr weighted_sum(const ToomCook::Line& terms, const std::vector<double>& weights, size_t first,
                  size_t stride) {
  Expr sum;
  for (const bool units : {true, false}) {
    for (size_t i = first; i < weights.size(); i += stride) {
      const double weight = weights[i];
      if (weight == 0 || (weight == 1) != units) continue;
      sum = !sum.defined() ? terms[i] * weight : units ? sum + terms[i] : fma(terms[i], weight, sum);
    }
  }
  return sum;
}

using Points = std::span<const double>;

Points finite_points(const ToomCook& scheme) {
  static constexpr std::array<double, 7> kPoints = {0, 1, -1, 2, -2, 0.5, -0.5};
  return std::span(kPoints).first(scheme.points() - 1);
}

/// The coefficients, lowest first, of the product of (x - p) over all the points but one.
std::vector<double> polynomial_without(Points finite, size_t point) {
  std::vector<double> coefficients = {1};
  for (size_t other = 0; other < finite.size(); ++other) {
    if (other == point) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= finite[other] * coefficients[i + 1];
  }
  return coefficients;
}

}  // namespace

ToomCook::Line ToomCook::transform_input(const Line& inputs) const {
  const Points finite = finite_points(*this);
  Line result = {weighted_sum(inputs, polynomial_without(finite, 0), 0, 1)};
  for (size_t point = 1; point < finite.size(); point += 2) {
    const double at = finite[point];
    std::vector<double> weights = polynomial_without(finite, point);
    const Expr even = weighted_sum(inputs, weights, 0, 2);
    for (double& weight : weights) weight /= at;
    const Expr odd = weighted_sum(inputs, weights, 1, 2);
    result.push_back(at == 1 ? even + odd : fma(odd, at, even));
    result.push_back(at == 1 ? even - odd : fma(odd, -at, even));
  }
  result.push_back(weighted_sum(inputs, polynomial_without(finite, finite.size()), 0, 1));
  return result;
}

ToomCook::Line ToomCook::transform_output(const Line& products) const {
  const Points finite = finite_points(*this);
  Line result;
  for (int64_t power = 0; power < outputs; ++power) {
    Line terms = {products.front(), products.back()};
    std::vector<double> weights = {power == 0 ? 1.0 : 0.0, power == outputs - 1 ? 1.0 : 0.0};
    for (size_t point = 1; point < finite.size(); point += 2) {
      terms.push_back(power % 2 == 0 ? products[point] + products[point + 1]
                                     : products[point] - products[point + 1]);
      weights.push_back(std::pow(finite[point], power));
    }
    result.push_back(weighted_sum(terms, weights, 0, 1));
  }
  return result;
}

ToomCook::Line ToomCook::filter_matrix() const {
  const Points finite = finite_points(*this);
  Line matrix;
  for (size_t point = 0; point < finite.size(); ++point) {
    double divisor = 1;
    for (const double other : finite) divisor *= other == finite[point] ? 1 : finite[point] - other;
    for (int64_t tap = 0; tap < taps; ++tap) matrix.emplace_back(std::pow(finite[point], tap) / divisor);
  }
  for (int64_t tap = 0; tap < taps; ++tap) matrix.emplace_back(tap == taps - 1 ? 1 : 0);
  return matrix;
}

}  // namespace ingot::passes
