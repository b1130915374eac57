// Conversions between numbers and the narrow types: 8-, 6- and 4-bit floats, and 4- and 2-bit integers.
#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// How a number becomes a narrow float.
struct Narrowing {
  enum class Rounding : uint8_t { Up, Down, Nearest };

  bool saturate = true;  ///< or else too large a number becomes an infinity or NaN, if there is one
  Rounding rounding = Rounding::Up;  ///< to the powers of two of float8_e8m0; all others round half to even
};

/// Of any type.
int bit_width(DType dtype);
/// The values of a narrow integer type.
std::optional<ir::Interval> narrow_range(DType dtype);

/// A narrow code as float32, int8 or uint8, which hold it exactly. Any other element stays as it is.
Expr decode(const Expr& x);
/// A Cast to a narrow type. Integers wrap, and a float that is outside an integer type gives 0, as in
/// ml_dtypes.
Expr encode(DType to, const Expr& x, const Narrowing& how = {});

}  // namespace ingot::ops
