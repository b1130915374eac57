#include "ir/semantics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/error.h"

namespace ingot::ir {
namespace {

using Operands = std::array<const Cell*, 3>;
using Unsigned = uint64_t;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Applies `function` to cells seen as `T`, and takes as many operands as it does.
template <class T, class Function>
void map(const Operands& in, std::span<Cell> out, Function function) {
  const auto cell = [](auto result) {
    if constexpr (std::is_same_v<decltype(result), double>) {
      return std::bit_cast<Cell>(result);
    } else {
      return static_cast<Cell>(result);
    }
  };
  const auto [a, b, c] = in;
  for (size_t i = 0; i < out.size(); ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      out[i] = cell(function(std::bit_cast<T>(a[i])));
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      out[i] = cell(function(std::bit_cast<T>(a[i]), std::bit_cast<T>(b[i])));
    } else {
      out[i] = cell(function(std::bit_cast<T>(a[i]), std::bit_cast<T>(b[i]), std::bit_cast<T>(c[i])));
    }
  }
}

/// A 16-bit binary float.
struct HalfFormat {
  int fraction_bits;
  int bias;

  static HalfFormat of(DType dtype) { return dtype == DType::F16 ? HalfFormat{10, 15} : HalfFormat{7, 127}; }
  int infinity() const { return (2 * bias + 1) << fraction_bits; }
  /// A normal number differs from its float64 in these alone.
  int dropped_bits() const { return 52 - fraction_bits; }
  uint64_t rebias() const { return static_cast<uint64_t>(1023 - bias) << 52; }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const uint64_t wide = std::bit_cast<uint64_t>(std::abs(value)) - rebias();
    if (const auto field = static_cast<int>(wide >> 52); field > 0 && field <= 2 * bias) {
      const uint64_t below_half = (uint64_t{1} << (dropped_bits() - 1)) - 1;
      return sign | static_cast<int>((wide + below_half + (wide >> dropped_bits() & 1)) >> dropped_bits());
    }
    if (std::isnan(value)) return sign | infinity() | 1 << (fraction_bits - 1);
    if (std::abs(value) >= std::ldexp(1.0, bias + 1)) return sign | infinity();
    return sign | static_cast<int>(std::rint(std::ldexp(std::abs(value), fraction_bits + bias - 1)));
  }

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7FFF;
    if (magnitude >> fraction_bits > 0 && magnitude < infinity()) {
      const uint64_t wide = (static_cast<uint64_t>(magnitude) << dropped_bits()) + rebias();
      return std::bit_cast<double>(wide | uint64_t{bits & 0x8000U} << 48);
    }
    double value = std::ldexp(magnitude, 1 - bias - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? kInfinity : std::nan("");
    return bits & 0x8000 ? -value : value;
  }
};

/// Rounds or wraps wide results to their type.
void narrow(DType dtype, std::span<Cell> cells) {
  const Operands in = {cells.data()};
  if (dtype == DType::F32) {
    map<double>(in, cells, [](double x) { return static_cast<double>(static_cast<float>(x)); });
  } else if (dtype == DType::F16 || dtype == DType::BF16) {
    map<double>(in, cells, [half = HalfFormat::of(dtype)](double x) { return half.decode(half.encode(x)); });
  } else if (size_of(dtype) < 8) {
    const int spare = dtype == DType::Bool ? 63 : 64 - 8 * size_of(dtype);
    if (is_signed(dtype)) {
      map<int64_t>(in, cells, [spare](int64_t x) { return x << spare >> spare; });
    } else {
      map<Unsigned>(in, cells, [spare](Unsigned x) { return x << spare >> spare; });
    }
  }
}

void compute_floats(Op op, DType dtype, const Operands& in, std::span<Cell> out) {
  const auto each = [&](auto function) { map<double>(in, out, function); };
  switch (op) {
    case Op::Add: return each([](double a, double b) { return a + b; });
    case Op::Sub: return each([](double a, double b) { return a - b; });
    case Op::Mul: return each([](double a, double b) { return a * b; });
    case Op::Div: return each([](double a, double b) { return a / b; });
    case Op::Min: return each([](double a, double b) { return a < b || std::isnan(a) ? a : b; });
    case Op::Max: return each([](double a, double b) { return a > b || std::isnan(a) ? a : b; });
    case Op::Fma:
      if (dtype == DType::F64) return each([](double a, double b, double c) { return std::fma(a, b, c); });
      return each([](double a, double b, double c) -> double {
        return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
      });
    case Op::Neg: return each([](double x) { return -x; });
    case Op::Abs: return each([](double x) { return std::abs(x); });
    case Op::Sqrt: return each([](double x) { return std::sqrt(x); });
    case Op::Floor: return each([](double x) { return std::floor(x); });
    case Op::Ceil: return each([](double x) { return std::ceil(x); });
    case Op::Round: return each([](double x) { return std::rint(x); });
    case Op::Eq: return each([](double a, double b) { return a == b; });
    case Op::Lt: return each([](double a, double b) { return a < b; });
    case Op::Le: return each([](double a, double b) { return a <= b; });
    case Op::Exp: return each([](double x) { return std::exp(x); });
    case Op::Log: return each([](double x) { return std::log(x); });
    case Op::Sigmoid: return each([](double x) { return 1 / (1 + std::exp(-x)); });
    case Op::Tanh: return each([](double x) { return std::tanh(x); });
    case Op::Erf: return each([](double x) { return std::erf(x); });
    case Op::Sin: return each([](double x) { return std::sin(x); });
    case Op::Cos: return each([](double x) { return std::cos(x); });
    case Op::Pow: return each([](double a, double b) { return std::pow(a, b); });
    default: bug("{} of floats", name_of(op));
  }
}

int64_t doubling_high_product(int64_t a, int64_t b) {
  return std::min<int64_t>((a * b + (int64_t{1} << 30)) >> 31, std::numeric_limits<int32_t>::max());
}

int64_t shift_with_rounding(int64_t x, int64_t bits) {
  bits = std::clamp<int64_t>(bits, 0, 62);
  return bits == 0 ? x : (x + (int64_t{1} << (bits - 1)) - (x < 0 ? 1 : 0)) >> bits;
}

template <class T>
T quotient(T a, T b, bool round_down) {
  if (b == 0) return 0;
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return static_cast<T>(0 - static_cast<Unsigned>(a));
    if (round_down) return floor_divide(a, b);
  }
  return a / b;
}

/// `T` is uint64_t for U64, and int64_t for every other type, all of whose values it holds.
template <class T>
void compute_integers(Op op, DType dtype, const Operands& in, std::span<Cell> out) {
  const auto wrapping = [&](auto function) { map<Unsigned>(in, out, function); };
  const auto each = [&](auto function) { map<T>(in, out, function); };
  const bool down = dtype == DType::Index;
  switch (op) {
    case Op::Add: return wrapping([](Unsigned a, Unsigned b) { return a + b; });
    case Op::Sub: return wrapping([](Unsigned a, Unsigned b) { return a - b; });
    case Op::Mul: return wrapping([](Unsigned a, Unsigned b) { return a * b; });
    case Op::Neg: return wrapping([](Unsigned x) { return 0 - x; });
    case Op::And: return wrapping([](Unsigned a, Unsigned b) { return a & b; });
    case Op::Or: return wrapping([](Unsigned a, Unsigned b) { return a | b; });
    case Op::Xor: return wrapping([](Unsigned a, Unsigned b) { return a ^ b; });
    case Op::Not: return wrapping([](Unsigned x) { return ~x; });
    case Op::Shl: return wrapping([](Unsigned a, Unsigned b) { return a << (b & 63); });
    case Op::Shr: return each([](T a, T b) { return a >> (b & 63); });
    case Op::Div: return each([down](T a, T b) { return quotient(a, b, down); });
    case Op::Rem:
      return each(
          [down](T a, T b) { return b == 0 ? 0 : a - static_cast<Unsigned>(quotient(a, b, down)) * b; });
    case Op::Min: return each([](T a, T b) { return std::min(a, b); });
    case Op::Max: return each([](T a, T b) { return std::max(a, b); });
    case Op::Abs: return each([](T x) { return x > 0 ? x : 0 - static_cast<Unsigned>(x); });
    case Op::Eq: return each([](T a, T b) { return a == b; });
    case Op::Lt: return each([](T a, T b) { return a < b; });
    case Op::Le: return each([](T a, T b) { return a <= b; });
    case Op::DoublingHighMul: return map<int64_t>(in, out, doubling_high_product);
    case Op::RoundingShift: return map<int64_t>(in, out, shift_with_rounding);
    case Op::RoundingHighMul:
      return map<int64_t>(in, out, [](int64_t a, int64_t b) { return (a * b + (int64_t{1} << 31)) >> 32; });
    case Op::Within: return each([](T x) { return x; });
    default: bug("{} of integers", name_of(op));
  }
}

Cell truncate_and_saturate(double x, DType to) {
  if (std::isnan(x)) return 0;
  if (to == DType::U64) return x >= 0x1p64 ? -1 : static_cast<Cell>(static_cast<Unsigned>(std::max(x, 0.0)));
  const Interval range = range_of(to);
  if (x >= static_cast<double>(range.max)) return range.max;
  return x <= static_cast<double>(range.min) ? range.min : static_cast<Cell>(x);
}

template <class T>
void convert(DType to, const Operands& in, std::span<Cell> out) {
  if (to == DType::Bool) return map<T>(in, out, [](T x) { return x != 0; });
  if (to == DType::F32) return map<T>(in, out, [](T x) -> double { return static_cast<float>(x); });
  if (is_float(to)) return map<T>(in, out, [](T x) { return static_cast<double>(x); });
  if constexpr (std::is_same_v<T, double>) {
    map<T>(in, out, [to](T x) { return truncate_and_saturate(x, to); });
  } else {
    map<T>(in, out, [](T x) { return x; });
  }
}

void saturate(DType from, DType to, const Operands& in, std::span<Cell> out) {
  Interval range = range_of(to);
  if (to == DType::U64) range.min = 0;
  map<int64_t>(in, out, [&](int64_t x) {
    return from == DType::U64 && x < 0 ? range.max : std::clamp(x, range.min, range.max);
  });
}

void reinterpret(DType from, DType to, const Cell* in, std::span<Cell> out) {
  const Cell first = 0;
  std::array<std::byte, 8> bits{};
  for (size_t i = 0; i < out.size(); ++i) {
    store_cells(from, {in + i, 1}, bits.data());
    load_cells(to, bits, &first, out.subspan(i, 1));
  }
}

/// Calls `action` with a value of the C++ type in which `dtype` is stored.
template <class Action>
void with_storage_type(DType dtype, Action action) {
  if (is_narrow(dtype)) return action(uint8_t{});
  switch (dtype) {
    case DType::I8: return action(int8_t{});
    case DType::I16: return action(int16_t{});
    case DType::I32: return action(int32_t{});
    case DType::Bool:
    case DType::U8: return action(uint8_t{});
    case DType::F16:
    case DType::BF16:
    case DType::U16: return action(uint16_t{});
    case DType::U32: return action(uint32_t{});
    case DType::F32: return action(float{});
    default: return action(int64_t{});
  }
}

}  // namespace

void compute_cells(Op op, DType from, DType to, const Operands& operands, std::span<Cell> out) {
  if (op == Op::Select)
    return map<Cell>(operands, out, [](Cell c, Cell a, Cell b) { return c != 0 ? a : b; });
  if (op == Op::Bitcast) return reinterpret(from, to, operands[0], out);
  if (op == Op::SaturatingCast) return saturate(from, to, operands, out);
  if (is_float(from)) {
    op == Op::Cast ? convert<double>(to, operands, out) : compute_floats(op, from, operands, out);
  } else if (from == DType::U64) {
    op == Op::Cast ? convert<Unsigned>(to, operands, out)
                   : compute_integers<Unsigned>(op, from, operands, out);
  } else {
    op == Op::Cast ? convert<int64_t>(to, operands, out) : compute_integers<int64_t>(op, from, operands, out);
  }
  narrow(to, out);
}

void load_cells(DType dtype, std::span<const std::byte> elements, const Cell* positions,
                std::span<Cell> out) {
  with_storage_type(dtype, [&]<class T>(T) {
    map<Unsigned>({positions}, out,
                  [data = elements.data(), count = elements.size() / sizeof(T)](Unsigned at) {
                    T element{};
                    if (at < count) std::memcpy(&element, data + at * sizeof(T), sizeof(T));
                    return static_cast<std::conditional_t<std::is_same_v<T, float>, double, T>>(element);
                  });
  });
  if (dtype == DType::Bool) map<Cell>({out.data()}, out, [](Cell x) { return x != 0; });
  if (is_half(dtype)) map<Cell>({out.data()}, out, [&](Cell x) { return HalfFormat::of(dtype).decode(x); });
}

void store_cells(DType dtype, std::span<const Cell> cells, std::byte* elements) {
  const bool half = is_half(dtype);
  with_storage_type(dtype, [&]<class T>(T) {
    for (size_t i = 0; i < cells.size(); ++i) {
      T element = static_cast<T>(cells[i]);
      if constexpr (std::is_same_v<T, float>) element = static_cast<float>(std::bit_cast<double>(cells[i]));
      if constexpr (std::is_same_v<T, uint16_t>) {
        if (half) element = HalfFormat::of(dtype).encode(std::bit_cast<double>(cells[i]));
      }
      std::memcpy(elements + i * sizeof(T), &element, sizeof(T));
    }
  });
}

}  // namespace ingot::ir
