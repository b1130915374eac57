// Each function reduces its argument to a short interval, and there evaluates a polynomial or a ratio of two.
//
// The float32 coefficients minimise the greatest relative error on the stated interval. They were fitted by
// Lawson's reweighted least squares on Chebyshev nodes, and rounded to float32. float64 uses Taylor series.
#include "emit/math.h"

#include <array>
#include <numbers>
#include <vector>

#include "emit/math_bits.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using Numbers = std::span<const double>;

// e^r for |r| <= 0.3467, within 9.2e-8.
constexpr std::array kExp = {1.0, 0.999999702, 0.499991477, 0.166676372, 0.0418980978, 0.00829028338};
// e^r = (even + r^2 + odd r) / (even + r^2 - odd r) on the same interval, within 4.4e-7; by direct search.
constexpr double kExpEven = 12.030138969421387;
constexpr double kExpOdd = 6.015031814575195;
// (log(1 + f) - f) / f^2 for sqrt(1/2) <= 1 + f <= sqrt(2), which gives the logarithm within 3e-8.
constexpr std::array kLog = {-0.499999911, 0.333339512, -0.250017554, 0.199620724,
                             -0.165705085, 0.149179742, -0.143075213, 0.087348409};
// sin(r) / r in r^2 for |r| <= 1.59, within 6.9e-9.
constexpr std::array kSin = {1.0, -0.166666582, 0.00833304599, -0.000198080117, 2.60210322e-06};
// tanh(x) / x in x^2 for |x| <= 8, within 1.6e-7, and erf(x) / x for |x| <= 3.75, within 1.7e-7. Each limit
// is the least float32 at which `s_curve` reaches 1 with fused arithmetic.
constexpr std::array kTanhNumerator = {1.0, 0.129303589, 0.00295581156, 1.14751538e-05};
constexpr std::array kTanhDenominator = {1.0, 0.462636113, 0.0238358006, 0.000239315457, 2.4732455e-07};
constexpr double kTanhLimit = 7.64046335;
constexpr std::array kErfNumerator = {1.12837899, 0.28011477, 0.0624377057, 0.00705842767, 0.000259235763};
constexpr std::array kErfDenominator = {1.0,          0.581573248,   0.149218902,
                                        0.0215931796, 0.00177924568, 1.56648221e-05};
constexpr double kErfLimit = 3.57854748;
// erfc(x)^(-1/16) for 0 <= x <= 4.6, which gives erfc within 2.6e-7, and within 3e-4 of itself or 3e-9.
constexpr std::array kErfcRoot = {
    1.0,           0.0705245568,    0.0422619397,  0.00935702327, -1.14106645e-05,
    0.00042564969, -2.09189485e-05, 1.02811836e-05};

// Constants as sums of pieces, so short that subtracting multiples of them loses nothing.
constexpr std::array kLn2Single = {0x1.62e4p-1, 0x1.7f7d1cp-20};
constexpr std::array kLn2Double = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
constexpr std::array kPiSingleFused = {0x1.921fb4p+1, 0x1.4442dp-23, 0x1.846988p-47};
constexpr std::array kPiDouble = {0x1.921fb54p+1, 0x1.10b461p-29, 0x1.a62633p-57, 0x1.45c06e0e68948p-85};

bool is_single(const Expr& x) { return x.dtype() == DType::F32; }
Numbers ln2_for(const Expr& x) { return is_single(x) ? kLn2Single : kLn2Double; }

/// `scale` times the polynomial with these coefficients, from the constant one up.
Expr polynomial(const Expr& x, Numbers coefficients, double scale = 1) {
  Expr sum = like(x, scale * coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, scale * coefficients[i]);
  return sum;
}

/// Coefficients that start at `first`, of which number k is `ratio(k)` times the one before.
template <class Ratio>
std::vector<double> series(int count, double first, Ratio ratio) {
  std::vector<double> terms = {first};
  for (int k = 1; k < count; ++k) terms.push_back(terms.back() * ratio(static_cast<double>(k)));
  return terms;
}

Expr subtract_multiple(Expr x, const Expr& multiple, Numbers pieces) {
  for (const double piece : pieces) x = fma(multiple, -piece, x);
  return x;
}

/// For a polynomial in x^2. Where it costs nothing, a negligible addend keeps slow denormals out.
Expr square(const Expr& x, bool fused) { return fused ? fma(x, x, 0x1p-80) : x * x; }

struct PowerOfTwo {
  Expr exponent;  ///< a whole number, as a float
  Expr power;
};

/// n = round(x * factor) and 2^(n + shift), which is zero just below the exponents of normal numbers.
PowerOfTwo nearest_power_of_two(const Expr& x, double factor, int shift = 0) {
  const FloatFormat format = FloatFormat::of(x);
  const double rounder = format.rounder() + format.bias + shift;
  const Expr biased = fma(x, factor, rounder);
  return {biased - rounder, bitcast(x.dtype(), bits_of(biased) << format.fraction_bits)};
}

/// e^(x + correction), where the correction, if there is one, is tiny.
Expr exponential(const Expr& x, const Expr& correction = {}) {
  const Expr bounded = is_single(x) ? clamp(x, -87.5, 89) : clamp(x, -708.5, 710);
  // Half the power and twice the polynomial, since 2^n itself overflows before e^x does.
  const auto [n, half_power] = nearest_power_of_two(bounded, std::numbers::log2e, -1);
  Expr r = subtract_multiple(bounded, n, ln2_for(x));
  if (correction.defined()) r = r + correction;
  if (is_single(x)) return polynomial(r, kExp, 2) * half_power;
  return polynomial(r, series(14, 2, [](double k) { return 1 / k; })) * half_power;
}

/// x = 2^exponent * (1 + fraction), with the last factor between sqrt(1/2) and sqrt(2).
struct Decomposed {
  Expr exponent;
  Expr fraction;
};

Decomposed decompose(const Expr& x) {
  const FloatFormat format = FloatFormat::of(x);
  const Expr denormal = x < format.least_normal();
  const Expr bits = bits_of(select(denormal, x * format.whole(), x));
  const Expr exponent = (bits - bits_of(like(x, std::numbers::sqrt2 / 2))) >> format.fraction_bits;
  const Expr real_exponent = cast(x.dtype(), cast(DType::I32, exponent));
  return {select(denormal, real_exponent - format.fraction_bits, real_exponent),
          bitcast(x.dtype(), bits - (exponent << format.fraction_bits)) - 1};
}

/// log(1 + f) - 2s, where s = f / (2 + f), in float64.
Expr log_tail(const Expr& s) {
  const Expr u = s * s;
  return s * u * polynomial(u, series(11, 2.0 / 3, [](double k) { return (2 * k + 1) / (2 * k + 3); }));
}

/// The logarithm of what is not positive and finite.
Expr log_of_special(const Expr& x) { return select(equal(x, 0), -kInfinity, select(x < 0, kNan, x)); }

/// The top 26 bits of a float64. The product of two such numbers is exact.
Expr upper_half(const Expr& x) { return bitcast(DType::F64, bits_of(x) & -(int64_t{1} << 27)); }

/// x^y in float64, for x >= 0 and finite y. The exponential magnifies an error in y log x up to 700 times, so
/// that product is carried as an exact high part and a low one.
Expr double_power(const Expr& x, const Expr& y) {
  const auto [e, f] = decompose(x);
  const Expr s = f / (f + 2);
  const Expr s_high = upper_half(s);
  const Expr f_high = upper_half(f);
  const Expr s_low = (f - s_high * 2 - s_high * f_high - s_high * (f - f_high)) / (f + 2);
  const Expr whole = e * kLn2Double[0];
  const Expr rest = fma(e, kLn2Double[1], fma(s_low, 2, log_tail(s)));
  const Expr log_high = upper_half(whole + s_high * 2 + rest);
  const Expr log_low = whole - log_high + s_high * 2 + rest;
  const Expr y_high = upper_half(y);
  // The low part is large only where the high one is far out of range.
  const Expr low = clamp(fma(y - y_high, log_high, y * log_low), -0x1p-10, 0x1p-10);
  return exponential(select(is_positive_and_finite(x), y_high * log_high, y * log_of_special(x)), low);
}

/// Rounds away the bits of a float64 power that are noise, so that one that lies exactly between two float32s
/// goes to the even one.
Expr power_to_single(const Expr& x) {
  return cast(DType::F32, bitcast(DType::F64, (bits_of(x) + 512) & -1024));
}

}  // namespace

Expr Functions::exp(const Expr& x) const { return exponential(x); }

Expr Functions::log(const Expr& x) const {
  const auto [e, f] = decompose(x);
  const Expr s = f / (f + 2);
  const Expr near_one = is_single(x) ? fma(f * f, polynomial(f, kLog), f) : fma(s, 2, log_tail(s));
  const Numbers ln2 = ln2_for(x);
  return select(is_positive_and_finite(x), fma(e, ln2[0], fma(e, ln2[1], near_one)), log_of_special(x));
}

Expr Functions::sigmoid(const Expr& x) const {
  if (!is_single(x)) return 1.0 / (exp(-x) + 1);
  // e^-x = 2^n * above / below, whose division merges with the sigmoid's own. Far out on the negative side,
  // the divisor overflows just before the result would be denormal.
  const Expr bounded = clamp(x, -88, 20);
  const auto [n, power] = nearest_power_of_two(bounded, -std::numbers::log2e);
  const Expr r =
      fused_ ? fma(n, std::numbers::ln2, bounded) : fma(n, kLn2Single[1], fma(n, kLn2Single[0], bounded));
  const Expr even = fma(r, r, kExpEven);
  const Expr above = fma(r, -kExpOdd, even);
  const Expr below = fma(r, kExpOdd, even);
  return below / fma(power, above, below);
}

/// x P(x^2) / Q(x^2), which is 1 from `limit` on.
Expr Functions::s_curve(const Expr& x, double limit, Numbers numerator, Numbers denominator) const {
  const Expr bounded = fused_ ? clamp(x, -limit, limit) : abs(x);
  const Expr u = square(bounded, fused_);
  const Expr curve = bounded * polynomial(u, numerator) / polynomial(u, denominator);
  // Other roundings than the fused ones may pass 1 before the limit, or fall short of it there.
  return fused_ ? curve : with_sign_of(x, select(bounded >= limit, 1, min(curve, 1)));
}

Expr Functions::tanh(const Expr& x) const {
  if (is_single(x)) return s_curve(x, kTanhLimit, kTanhNumerator, kTanhDenominator);
  const Expr doubled = min(abs(x), 20) * 2;
  const auto [n, power] = nearest_power_of_two(doubled, std::numbers::log2e);
  const Expr r = subtract_multiple(doubled, n, kLn2Double);
  const Expr exp_less_one =
      fma(r * polynomial(r, series(13, 1, [](double k) { return 1 / (k + 1); })), power, power - 1);
  return with_sign_of(x, exp_less_one / (exp_less_one + 2));
}

Expr Functions::erf(const Expr& x) const {
  if (is_single(x)) return s_curve(x, kErfLimit, kErfNumerator, kErfDenominator);
  // The series for e^(x^2) erf(x) is long, but its terms are positive and so do not cancel.
  const Expr size = abs(x);
  const Expr u = size * size;
  const Expr sum =
      polynomial(u, series(100, 2 * std::numbers::inv_sqrtpi, [](double k) { return 2 / (2 * k + 1); }));
  return with_sign_of(x, select(size > 5.9, 1, min(size * sum * exp(-u), 1)));
}

Expr Functions::erf_plus_one(const Expr& x) const {
  if (!is_single(x)) return erf(x) + 1;
  Expr power = polynomial(abs(x), kErfcRoot);
  for (int i = 0; i < 4; ++i) power = power * power;
  const Expr tail = 1.0 / power;
  return select(x < 0, tail, 2.0 - tail);
}

/// sin(x) = (-1)^n sin(x - n pi), and cos(x) = sin(x + pi/2).
Expr Functions::sine(const Expr& x, bool quarter_turn_on) const {
  // Unfused float32 has too few bits for exact multiples of pi.
  const Expr angle = fused_ ? x : cast(DType::F64, x);
  const double rounder = FloatFormat::of(angle).rounder();
  const Expr biased = quarter_turn_on ? fma(angle, std::numbers::inv_pi, 0.5) + rounder
                                      : fma(angle, std::numbers::inv_pi, rounder);
  const Expr n = biased - rounder;
  const Expr reduced = subtract_multiple(angle, quarter_turn_on ? n - 0.5 : n,
                                         is_single(angle) ? Numbers(kPiSingleFused) : kPiDouble);
  // For a huge angle, the remainder is meaningless and may be anything.
  const Expr r = clamp(cast(x.dtype(), reduced), -2, 2);
  const auto taylor = series(12, 1, [](double k) { return -1 / (2 * k * (2 * k + 1)); });
  const Expr value = clamp(r * polynomial(square(r, fused_), is_single(x) ? Numbers(kSin) : taylor), -1, 1);
  const FloatFormat format = FloatFormat::of(x);
  return bitcast(x.dtype(), bits_of(value) ^ (cast(format.integer, bits_of(biased)) << (format.width - 1)));
}

Expr Functions::pow(const Expr& x, const Expr& y) const {
  // Beyond this, every exponent acts as infinity does: it is even, and sends all but 1 out of range.
  const Expr exponent = clamp(y, -0x1p70, 0x1p70);
  const Expr size = is_single(x)
                        ? power_to_single(exp(cast(DType::F64, exponent) * log(cast(DType::F64, abs(x)))))
                        : double_power(abs(x), exponent);
  const Expr whole = equal(round(exponent), exponent);
  const Expr odd = whole & not_equal(round(exponent * 0.5), exponent * 0.5);
  const Expr real =
      select(is_positive_and_finite(-x) & ~whole, kNan, select(odd, with_sign_of(x, size), size));
  return select(equal(y, 0) | equal(x, 1), 1, real);
}

}  // namespace ingot::emit
