#include "ops/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/scalar.h"

namespace ingot::ops {
namespace {

/// A sign bit above a magnitude, which is an exponent and a fraction. The last three are magnitudes, except
/// that a NaN of 0x80 takes the place of minus zero.
struct FloatFormat {
  DType dtype;
  int bits;
  int fraction_bits;
  int bias;
  int largest;
  int overflow;  ///< what a number becomes if it is too large, and is not to saturate
  int nan;       ///< zero if there is none

  int sign() const { return 1 << (bits - 1); }
  bool has_minus_zero() const { return nan != sign(); }
};

constexpr std::array<FloatFormat, 7> kFloats = {{
    {DType::F8E4M3, 8, 3, 7, 0x7E, 0x7F, 0x7F},
    {DType::F8E4M3UZ, 8, 3, 8, 0x7F, 0x80, 0x80},
    {DType::F8E5M2, 8, 2, 15, 0x7B, 0x7C, 0x7E},
    {DType::F8E5M2UZ, 8, 2, 16, 0x7F, 0x80, 0x80},
    {DType::F6E2M3, 6, 3, 1, 0x1F, 0x1F, 0},
    {DType::F6E3M2, 6, 2, 3, 0x1F, 0x1F, 0},
    {DType::F4E2M1, 4, 1, 1, 0x7, 0x7, 0},
}};

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kPowerBias = 127;
constexpr int kPowerNan = 255;

const FloatFormat* format_of(DType dtype) {
  const auto* found = std::ranges::find(kFloats, dtype, &FloatFormat::dtype);
  return found == kFloats.end() ? nullptr : found;
}

Expr decode_float(const FloatFormat& format, const Expr& code) {
  const Expr magnitude = code & (format.sign() - 1);
  const Expr normal =
      bitcast(DType::F32, (magnitude << (23 - format.fraction_bits)) + ((127 - format.bias) << 23));
  const Expr denormal =
      ir::cast(DType::F32, magnitude) * std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
  Expr size = select(magnitude < 1 << format.fraction_bits, denormal, normal);
  if (format.nan != 0)
    size = select(format.has_minus_zero() ? magnitude > format.largest : equal(code, format.nan), kNan, size);
  if (format.overflow > format.largest && format.overflow != format.nan)
    size = select(equal(magnitude, format.overflow), ir::highest(DType::F32), size);
  return select(equal(code & format.sign(), 0), size, -size);
}

/// `x` is float32 or float64.
Expr encode_float(const FloatFormat& format, const Expr& x, bool saturate) {
  const bool single = x.dtype() == DType::F32;
  const DType whole = single ? DType::I32 : DType::I64;
  const int fraction_bits = single ? 23 : 52;
  const int64_t rebias = int64_t{(single ? 127 : 1023) - format.bias} << fraction_bits;
  const Expr normal =
      shift_right_to_even(bitcast(whole, abs(x)) - rebias, fraction_bits - format.fraction_bits);
  const Expr denormal =
      ir::cast(whole, round(abs(x) * std::ldexp(1.0, format.bias - 1 + format.fraction_bits)));
  Expr magnitude = select(abs(x) < std::ldexp(1.0, 1 - format.bias), denormal, normal);
  magnitude = select(magnitude > format.largest, saturate ? format.largest : format.overflow, magnitude);
  magnitude = select(is_nan(x), format.nan, magnitude);
  const Expr is_negative = bitcast(whole, x) < 0;
  return select(format.has_minus_zero() ? is_negative : is_negative & (magnitude > 0),
                magnitude | format.sign(), magnitude);
}

Expr decode_power(const Expr& code) {
  return select(equal(code, kPowerNan), kNan, bitcast(DType::F32, max(code << 23, 1 << 22)));
}

/// `x` is float64, in which the least power is a normal number.
Expr encode_power(const Expr& x, const Narrowing& how) {
  constexpr int64_t kOne = int64_t{1} << 52;
  const int64_t nudge = how.rounding == Narrowing::Rounding::Up        ? kOne - 1
                        : how.rounding == Narrowing::Rounding::Nearest ? kOne / 2
                                                                       : 0;
  const Expr code = ((bitcast(DType::I64, abs(x)) + nudge) >> 52) - (1023 - kPowerBias);
  const Expr bounded = clamp(code, 0, kPowerNan - 1);
  return select(how.saturate ? is_nan(x) : is_nan(x) | not_equal(code, bounded), kPowerNan, bounded);
}

}  // namespace

int bit_width(DType dtype) {
  if (const FloatFormat* format = format_of(dtype)) return format->bits;
  if (dtype == DType::I4 || dtype == DType::U4) return 4;
  return dtype == DType::I2 || dtype == DType::U2 ? 2 : 8 * size_of(dtype);
}

std::optional<ir::Interval> narrow_range(DType dtype) {
  if (dtype < DType::I4) return {};
  const int64_t count = int64_t{1} << bit_width(dtype);
  const int64_t least = dtype == DType::I4 || dtype == DType::I2 ? -count / 2 : 0;
  return ir::Interval{least, least + count - 1};
}

Expr decode(const Expr& x) {
  if (!is_narrow(x.dtype())) return x;
  const Expr code = ir::cast(DType::I32, bitcast(DType::U8, x));
  if (const std::optional<ir::Interval> range = narrow_range(x.dtype())) {
    const Expr value = ((code - range->min) & (range->max - range->min)) + range->min;
    return ir::cast(range->min < 0 ? DType::I8 : DType::U8, value);
  }
  const FloatFormat* format = format_of(x.dtype());
  return format != nullptr ? decode_float(*format, code) : decode_power(code);
}

Expr encode(DType to, const Expr& x, const Narrowing& how) {
  const Expr number = decode(x);
  Expr code;
  if (const std::optional<ir::Interval> range = narrow_range(to)) {
    code = ir::cast(DType::I32, number);
    if (is_float(number.dtype())) code = select((code >= range->min) & (code <= range->max), code, 0);
    code = code & (range->max - range->min);
  } else if (const FloatFormat* format = format_of(to)) {
    const bool fits_single = number.dtype() == DType::F32 || size_of(number.dtype()) < 4;
    code = encode_float(*format, ir::cast(fits_single ? DType::F32 : DType::F64, number), how.saturate);
  } else {
    code = encode_power(ir::cast(DType::F64, number), how);
  }
  return bitcast(to, ir::cast(DType::U8, code));
}

}  // namespace ingot::ops
