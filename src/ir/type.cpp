#include "ir/type.h"

#include <fmt/format.h>

#include <array>

namespace ingot::ir {
namespace {

struct DTypeInfo {
  std::string_view name;
  int size;
};

constexpr std::array<DTypeInfo, 26> kDTypes = {{{"bool", 1},           {"int8", 1},
                                                {"int16", 2},          {"int32", 4},
                                                {"int64", 8},          {"uint8", 1},
                                                {"uint16", 2},         {"uint32", 4},
                                                {"uint64", 8},         {"float16", 2},
                                                {"bfloat16", 2},       {"float32", 4},
                                                {"float64", 8},        {"index", 8},
                                                {"float8_e4m3fn", 1},  {"float8_e4m3fnuz", 1},
                                                {"float8_e5m2", 1},    {"float8_e5m2fnuz", 1},
                                                {"float8_e8m0fnu", 1}, {"float6_e2m3fn", 1},
                                                {"float6_e3m2fn", 1},  {"float4_e2m1fn", 1},
                                                {"int4", 1},           {"uint4", 1},
                                                {"int2", 1},           {"uint2", 1}}};

}  // namespace

std::string_view name_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

int size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }

Interval range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (is_float(dtype) || size_of(dtype) == 8) return {};
  const int64_t count = int64_t{1} << (8 * size_of(dtype));
  return is_signed(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

std::string to_string(Type type) {
  if (type.pointer) return fmt::format("{}*", name_of(type.dtype));
  return type.is_vector() ? fmt::format("{}x{}", name_of(type.dtype), type.lanes)
                          : std::string(name_of(type.dtype));
}

}  // namespace ingot::ir
