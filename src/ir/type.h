#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace ingot::ir {

/// `Index` is the type of dimensions and indices. It is never stored and never overflows, so algebra on it
/// is exact, and a target may give it any width that holds the model's sizes. The other integers wrap.
/// The types after `Index` are narrow: see `is_narrow`.
enum class DType : uint8_t {
  // clang-format off
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Index,
  F8E4M3, F8E4M3UZ, F8E5M2, F8E5M2UZ, F8E8M0, F6E2M3, F6E3M2, F4E2M1, I4, U4, I2, U2,
  // clang-format on
};

/// NumPy's name: "float32", "uint8", "bool".
std::string_view name_of(DType dtype);
/// Bytes in memory. A Bool is one byte that holds 0 or 1.
int size_of(DType dtype);

constexpr bool is_float(DType dtype) { return dtype >= DType::F16 && dtype <= DType::F64; }
/// The floats that are only stored, and computed on in a wider type.
constexpr bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
/// A code in the low bits of one byte. It is only moved, selected, and bitcast to or from U8, and so counts
/// as neither a float nor an integer.
constexpr bool is_narrow(DType dtype) { return dtype > DType::Index; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::U8 && dtype <= DType::U64; }
constexpr bool is_signed(DType dtype) {
  return (dtype >= DType::I8 && dtype <= DType::I64) || dtype == DType::Index;
}
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// The integers from `min` to `max`. The limits of int64_t stand for "unbounded".
struct Interval {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();

  bool contains(const Interval& other) const { return min <= other.min && other.max <= max; }
  bool operator==(const Interval&) const = default;
};

/// The values of a Bool or integer type; unbounded for 64-bit types and floats.
Interval range_of(DType dtype);

struct Type {
  DType dtype = DType::Index;
  int lanes = 1;
  bool pointer = false;  ///< to elements of `dtype`

  Type() = default;
  Type(DType element, int lane_count = 1) : dtype(element), lanes(lane_count) {}  // NOLINT(*-explicit-*)
  static Type pointer_to(DType element) {
    Type type(element);
    type.pointer = true;
    return type;
  }

  bool is_vector() const { return lanes > 1; }
  Type with(DType element) const { return {element, lanes}; }
  bool operator==(const Type&) const = default;
};

std::string to_string(Type type);

}  // namespace ingot::ir
