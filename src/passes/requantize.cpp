// A wide sum is converted to float32, multiplied by its factor, and rounded half to even, as in ONNX Runtime.
// C targets may have no floats but in software, so they get the same codes from integers:
//   - Requantising is a staircase. If one fixed-point multiplier puts every step on the sum where the floats
//     put it, the upper word of the product and a shift are enough.
//   - Otherwise, if the core has no FPU, the float product's own rounding is imitated. It matters only within
//   half a unit of its last
//     place from a tie, where it makes the tie, so it moves each step that far towards the odd code.
// A sum of 8-bit terms, such as a residual Add, is in 32-bit fixed point there.
#include "passes/requantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "ops/scalar.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// A float bias is rounded to the sum's own unit only if that moves the result by less than this many steps.
constexpr double kMostBiasError = 1.0 / 32;
constexpr int kLeastFractionBits = 16;

Expr to_int32(const Expr& x) { return cast(DType::I32, x); }
Expr to_int64(const Expr& x) { return cast(DType::I64, x); }
Expr precise(const Expr& x) { return cast(DType::F64, x); }

/// The least sum that the floats take to `code`, which is positive.
int64_t step_of(int code, float factor) {
  const auto reaches = [&](int64_t sum) {
    return std::rint(static_cast<float>(sum) * factor) >= static_cast<float>(code);
  };
  auto sum = static_cast<int64_t>((code - 0.5) / factor * (1 - 0x1p-22));
  while (!reaches(sum)) ++sum;
  return sum;
}

/// An m for which sum * m / 2^shift passes each half, up to `most`, strictly between the same two sums as the
/// floats do. Negative sums then agree by symmetry.
std::optional<int64_t> fit_multiplier(float factor, int shift, int64_t most) {
  Interval fits{1, std::numeric_limits<int32_t>::max()};
  for (int code = 1; code <= most; ++code) {
    const int64_t half = int64_t{2 * code - 1} << (shift - 1);
    const int64_t step = step_of(code, factor);
    fits = {std::max(fits.min, half / step + 1), std::min(fits.max, (half - 1) / (step - 1))};
  }
  return fits.min <= fits.max ? std::optional(fits.min) : std::nullopt;
}

class Requantizer {
 public:
  Requantizer(const LinearForm& steps, int64_t zero_point, DType to, const Coefficients& coefficients,
              const target::Target& target)
      : steps_(steps),
        zero_point_(zero_point),
        to_(to),
        coefficients_(coefficients),
        target_(target),
        codes_{code_of(steps.low), code_of(steps.high)} {}

  Expr run() const {
    const Term& first = steps_.terms.front();
    if (steps_.terms.size() == 1) {
      if (!first.is_8_bit()) return from_wide(first);
      const Expr factor = settled(first.factor);
      const Expr offset = settled(steps_.offset);
      if (factor.is(1) && offset.is(0))
        return clamped(to_int32(first.code) + settled(zero_point_ - first.zero));
      if (factor.is_const() && offset.is_const()) return {};  // a function of one code, as any activation is
    }
    if (!std::ranges::all_of(steps_.terms, &Term::is_8_bit)) return {};
    Expr reach = abs(precise(steps_.offset)) + 1;
    for (const Term& term : steps_.terms) reach = reach + abs(precise(term.factor)) * 255;
    const double most = coefficients_.largest(reach);
    if (most >= std::ldexp(1.0, 30 - kLeastFractionBits)) return {};
    if (target_.is_c) return sum_in_fixed_point(29 - std::ilogb(most));
    Expr sum = settled(steps_.offset);
    for (const Term& term : std::views::reverse(steps_.terms))
      sum = fma(cast(DType::F32, to_int32(term.code) - settled(term.zero)), settled(term.factor), sum);
    return from_float(sum);
  }

 private:
  int64_t code_of(const Expr& limit) const { return cast(to_, round(limit) + zero_point_).attribute(); }
  Expr settled(const Expr& value) const { return coefficients_.settled(value); }
  Expr clamped(const Expr& code) const { return cast(to_, clamp(code, codes_.min, codes_.max)); }
  /// A count of bits for each channel, stored as a byte.
  Expr shift_count(const Expr& count) const {
    return clamp(to_int32(settled(cast(DType::I8, count))), 0, 31);
  }

  /// Floats from 2^23 to 2^24 are whole numbers, so one addition rounds, and leaves the result in the low
  /// bits.
  Expr from_float(const Expr& real) const {
    constexpr float kWhole = 0x1.8p23;
    const int64_t excess = std::bit_cast<int32_t>(kWhole) - zero_point_;
    return cast(to_,
                clamp(bitcast(DType::I32, real + kWhole), codes_.min + excess, codes_.max + excess) - excess);
  }

  Expr from_wide(const Term& term) const {
    const Expr factor = settled(term.factor);
    const Expr bias = precise(steps_.offset) / precise(factor);
    const Expr is_close = abs(bias - round(bias)) * precise(factor) <= kMostBiasError;
    if (!coefficients_.always((factor > 0) & (factor < 256) & is_close & (abs(bias) <= 0x1p31))) return {};
    const Expr whole = to_int32(round(bias));
    Expr sum = term.code + settled(whole - term.zero);
    // Quantisers give a channel whose weights are all but zero a bias that leaves the sum no room.
    if (!coefficients_.always(abs(bias) < 0x1p30))
      sum = clamp(term.centered(), lowest(DType::I32) - min(whole, 0), highest(DType::I32) - max(whole, 0)) +
            whole;
    if (Expr fitted = target_.is_c ? by_upper_word(sum, factor) : Expr(); fitted.defined()) return fitted;
    if (target_.is_c && !target_.has("fp")) return as_floats_round(sum, factor);
    return from_float(cast(DType::F32, sum) * factor);
  }

  /// The n for which 2^-n <= factor < 2^(1-n).
  static Expr leading_place(const Expr& factor) { return 127 - (bitcast(DType::I32, factor) >> 23); }

  Expr by_upper_word(const Expr& sum, const Expr& factor) const {
    if (!coefficients_.always((factor < 0.25) & (factor >= 0x1p-22))) return {};
    const int64_t most = std::max(codes_.max - zero_point_, zero_point_ - codes_.min);
    bool fits = true;
    const Expr multiplier = coefficients_.mapped(factor, DType::I32, [&](const Expr& one) {
      const auto shift = static_cast<int>(leading_place(one).attribute()) + 30;
      const std::optional<int64_t> found =
          fits ? fit_multiplier(static_cast<float>(one.as_float().value_or(0)), shift, most) : std::nullopt;
      fits = found.has_value();
      return found.value_or(0);
    });
    if (!fits) return {};
    const Expr halves =
        to_int32((to_int64(sum) * to_int64(multiplier)) >> 32) >> shift_count(leading_place(factor) - 3);
    return clamped((halves + (2 * zero_point_ + 1)) >> 1);
  }

  /// Exact for sums below 2^24, which is as far as float32 holds them.
  Expr as_floats_round(const Expr& sum, const Expr& factor) const {
    constexpr int kFractionBits = 52;
    const Expr raise = max(22 - leading_place(factor), 0);
    const Expr multiplier = to_int32(precise(factor) * std::ldexp(1.0, kFractionBits) / precise(1 << raise));
    const Expr count = shift_count(raise);
    const Expr size = min(abs(max(sum, -std::numeric_limits<int32_t>::max())),
                          std::numeric_limits<int32_t>::max() >> count);
    const Expr product = to_int64(size << count) * to_int64(settled(multiplier));
    const Expr whole = to_int32(product >> kFractionBits);
    Expr ones = whole;
    for (const int bits : {1, 2, 4}) ones = ones | (ones >> bits);
    const Expr half_unit = to_int64(ones + 1) << (kFractionBits - 25);
    const Expr nudged = product + (half_unit ^ to_int64((whole & 1) - 1));
    const Expr rounded = (to_int32(nudged >> (kFractionBits - 1)) + 1) >> 1;
    return clamped(select(sum < 0, -rounded, rounded) + zero_point_);
  }

  Expr sum_in_fixed_point(int bits) const {
    const auto fixed = [&](const Expr& real) {
      return to_int32(round(precise(real) * std::ldexp(1.0, bits)));
    };
    Expr sum = int_const(DType::I32, 0);
    Expr constant = fixed(steps_.offset);
    for (const Term& term : steps_.terms) {
      const Expr multiplier = settled(fixed(term.factor));
      sum = sum + to_int32(term.code) * multiplier;
      constant = constant - term.zero * multiplier;
    }
    return clamped(ops::shift_right_to_even(sum + settled(constant), bits) + zero_point_);
  }

  const LinearForm& steps_;
  int64_t zero_point_;
  DType to_;
  const Coefficients& coefficients_;
  const target::Target& target_;
  Interval codes_;  ///< that the result is clamped to
};

}  // namespace

Expr requantize(const LinearForm& steps, int64_t zero_point, DType to, const Coefficients& coefficients,
                const target::Target& target) {
  const auto is_known = [&](const Term& term) { return coefficients.is_known(term.factor); };
  if (!std::ranges::all_of(steps.terms, is_known)) return {};
  return Requantizer(steps, zero_point, to, coefficients, target).run();
}

}  // namespace ingot::passes
