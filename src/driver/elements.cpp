#include "driver/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "ops/narrow.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(long double value) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits_ =
        std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // to nearest, ties to even
  }
  explicit operator long double() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

template <class Element>
long double load(const std::byte* buffer, size_t index) {
  std::conditional_t<std::is_same_v<Element, bool>, uint8_t, Element> element;
  std::memcpy(&element, buffer + index * sizeof element, sizeof element);
  return static_cast<long double>(static_cast<Element>(element));
}

template <class Element>
void store(std::byte* buffer, size_t index, long double value) {
  if constexpr (std::is_integral_v<Element>) {
    using Limits = std::numeric_limits<Element>;
    if (!(value >= Limits::min() && value <= Limits::max())) value = 0;
  }
  const auto element = static_cast<Element>(value);
  std::memcpy(buffer + index * sizeof element, &element, sizeof element);
}

template <class Element>
constexpr ElementType make_type(std::string_view name) {
  return {name, sizeof(Element), !std::is_integral_v<Element>, load<Element>, store<Element>};
}

/// The value of each byte, as a code of a narrow type.
template <ir::DType dtype>
const std::array<double, 256>& narrow_values() {
  static const std::array<double, 256> table = [] {
    std::array<double, 256> values{};
    for (int code = 0; double& value : values) {
      const ir::Expr number = ops::decode(bitcast(dtype, ir::int_const(ir::DType::U8, code++)));
      value = cast(ir::DType::F64, number).as_float().value_or(0);
    }
    return values;
  }();
  return table;
}

template <ir::DType dtype>
ElementType make_narrow_type() {
  const auto load = [](const std::byte* buffer, size_t index) -> long double {
    return narrow_values<dtype>()[static_cast<size_t>(buffer[index])];
  };
  const auto store = [](std::byte* buffer, size_t index, long double value) {
    buffer[index] = static_cast<std::byte>(
        ops::encode(dtype, static_cast<double>(value), {.saturate = false}).attribute());
  };
  return {name_of(dtype), 1, !ops::narrow_range(dtype), load, store, true};
}

const ElementType kTypes[] = {
    make_type<bool>("bool"),
    make_type<int8_t>("int8"),
    make_type<int16_t>("int16"),
    make_type<int32_t>("int32"),
    make_type<int64_t>("int64"),
    make_type<uint8_t>("uint8"),
    make_type<uint16_t>("uint16"),
    make_type<uint32_t>("uint32"),
    make_type<uint64_t>("uint64"),
    make_type<_Float16>("float16"),
    make_type<BFloat16>("bfloat16"),
    make_type<float>("float32"),
    make_type<double>("float64"),
    make_narrow_type<ir::DType::F8E4M3>(),
    make_narrow_type<ir::DType::F8E4M3UZ>(),
    make_narrow_type<ir::DType::F8E5M2>(),
    make_narrow_type<ir::DType::F8E5M2UZ>(),
    make_narrow_type<ir::DType::F8E8M0>(),
    make_narrow_type<ir::DType::F6E2M3>(),
    make_narrow_type<ir::DType::F6E3M2>(),
    make_narrow_type<ir::DType::F4E2M1>(),
    make_narrow_type<ir::DType::I4>(),
    make_narrow_type<ir::DType::U4>(),
    make_narrow_type<ir::DType::I2>(),
    make_narrow_type<ir::DType::U2>(),
};

}  // namespace

const ElementType& element_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
  if (found == std::end(kTypes)) refuse("this version of ingot does not know the type '{}'", name);
  return *found;
}

}  // namespace ingot::driver
