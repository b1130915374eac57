#include "emit/c/prelude.h"

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace ingot::emit::c {
namespace {

using ir::DType;

// In these, {T} is the type, {t} its short name, and {U} an unsigned type that is as wide and is not promoted
// to int.
struct Definition {
  std::string_view name;
  std::vector<std::string_view> uses;
  std::string_view text;
};

const std::vector<Definition>& integer_functions() {
  static const std::vector<Definition> table = {
      {"add", {}, "{T} add_{t}({T} a, {T} b) {{ return ({T})(({U})a + ({U})b); }}"},
      {"sub", {}, "{T} sub_{t}({T} a, {T} b) {{ return ({T})(({U})a - ({U})b); }}"},
      {"mul", {}, "{T} mul_{t}({T} a, {T} b) {{ return ({T})(({U})a * ({U})b); }}"},
      {"shl", {}, "{T} shl_{t}({T} a, {T} b) {{ return ({T})(({U})a << b); }}"},
      {"not", {}, "{T} not_{t}({T} a) {{ return ({T})~a; }}"},
      {"neg", {}, "{T} neg_{t}({T} a) {{ return ({T})(0u - ({U})a); }}"},
      {"abs", {"neg"}, "{T} abs_{t}({T} a) {{ return a > 0 ? a : neg_{t}(a); }}"},
      {"min", {}, "{T} min_{t}({T} a, {T} b) {{ return a < b ? a : b; }}"},
      {"max", {}, "{T} max_{t}({T} a, {T} b) {{ return a > b ? a : b; }}"},
      {"floor_div", {}, R"({T} floor_div_{t}({T} a, {T} b) {{
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}})"},
      {"floor_mod", {"floor_div"}, R"({T} floor_mod_{t}({T} a, {T} b) {{
  return b == 0 ? 0 : a - floor_div_{t}(a, b) * b;
}})"},
  };
  return table;
}

const std::vector<Definition>& float_functions() {
  static const std::vector<Definition> table = {
      {"to_bits", {}, R"({U} to_bits_{t}({T} value) {{
  union {{ {T} value; {U} bits; }} both;
  both.value = value;
  return both.bits;
}})"},
      {"from_bits", {}, R"({T} from_bits_{t}({U} bits) {{
  union {{ {T} value; {U} bits; }} both;
  both.bits = bits;
  return both.value;
}})"},
      {"min", {}, "{T} min_{t}({T} a, {T} b) {{ return a < b || a != a ? a : b; }}"},
      {"max", {}, "{T} max_{t}({T} a, {T} b) {{ return a > b || a != a ? a : b; }}"},
      {"abs", {"to_bits", "from_bits"}, R"({T} abs_{t}({T} x) {{
  return from_bits_{t}(to_bits_{t}(x) << 1 >> 1);
}})"},
  };
  return table;
}

std::string short_name(DType dtype) {
  const std::string_view type = value_type(dtype);
  return fmt::format("{}{}", type == "double" ? 'f' : type[0], 8 * size_of(dtype));
}

}  // namespace

std::string_view value_type(DType dtype) {
  switch (dtype) {
    case DType::I8: return "int8_t";
    case DType::I16: return "int16_t";
    case DType::I32: return "int32_t";
    case DType::I64: return "int64_t";
    case DType::Bool:
    case DType::U8: return "uint8_t";
    case DType::F16:
    case DType::BF16:
    case DType::U16: return "uint16_t";
    case DType::U32: return "uint32_t";
    case DType::U64: return "uint64_t";
    case DType::F32: return "float";
    case DType::F64: return "double";
    case DType::Index: break;
  }
  bug("an Index has no C type until it is given a width");
}

std::string Prelude::function(std::string_view name, DType dtype) {
  const std::string full_name = fmt::format("{}_{}", name, short_name(dtype));
  if (!defined_.insert(full_name).second) return full_name;
  const std::vector<Definition>& table = is_float(dtype) ? float_functions() : integer_functions();
  const auto definition = std::ranges::find(table, name, &Definition::name);
  if (definition == table.end() || dtype == DType::F16 || dtype == DType::BF16) {
    bug("C has no {} of {}", name, name_of(dtype));
  }
  for (const std::string_view used : definition->uses) function(used, dtype);
  const bool wide = size_of(dtype) == 8;
  functions_ += "static inline ";
  functions_ += fmt::format(fmt::runtime(definition->text), fmt::arg("T", value_type(dtype)),
                            fmt::arg("t", short_name(dtype)), fmt::arg("U", wide ? "uint64_t" : "uint32_t"));
  functions_ += '\n';
  return full_name;
}

std::string Prelude::memory_type(DType dtype) {
  if (size_of(dtype) == 1) return std::string(value_type(dtype));
  const std::string name = "mem_" + short_name(dtype);
  if (defined_.insert(name).second) {
    types_ += fmt::format("typedef {} MAY_ALIAS {};\n", value_type(dtype), name);
  }
  return name;
}

std::string Prelude::text() const {
  constexpr std::string_view kMayAlias = R"(
/* The same bytes hold one type after another, which must survive link-time optimisation. */
#ifdef __GNUC__
#define MAY_ALIAS __attribute__((__may_alias__))
#else
#define MAY_ALIAS
#endif
)";
  constexpr std::string_view kExactFloats = R"(
/* Rounding and the transcendental functions depend on floats being computed as written, even under -Ofast. */
#if defined(__clang__) && __clang_major__ >= 11
#pragma clang fp reassociate(off)
#elif defined(__GNUC__) && !defined(__clang__) && (defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__)
#pragma GCC optimize("no-fast-math")
#endif
)";
  return fmt::format("#include <stdint.h>\n{}{}{}{}{}", uses_floats_ ? kExactFloats : "",
                     types_.empty() ? "" : kMayAlias, types_, functions_.empty() ? "" : "\n", functions_);
}

}  // namespace ingot::emit::c
