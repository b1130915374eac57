#include "driver/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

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

constexpr ElementType kTypes[] = {
    make_type<bool>("bool"),        make_type<int8_t>("int8"),       make_type<int16_t>("int16"),
    make_type<int32_t>("int32"),    make_type<int64_t>("int64"),     make_type<uint8_t>("uint8"),
    make_type<uint16_t>("uint16"),  make_type<uint32_t>("uint32"),   make_type<uint64_t>("uint64"),
    make_type<_Float16>("float16"), make_type<BFloat16>("bfloat16"), make_type<float>("float32"),
    make_type<double>("float64"),
};

}  // namespace

const ElementType& element_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
  if (found == std::end(kTypes)) refuse("this version of ingot does not know the type '{}'", name);
  return *found;
}

}  // namespace ingot::driver
