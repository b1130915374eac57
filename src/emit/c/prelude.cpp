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
      {"scale", {}, R"({T} scale_{t}({T} a, {T} b, {T} c) {{
#if defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
  {T} sum;
  __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
  return sum;
#elif defined(__thumb__) && !defined(__thumb2__) /* which multiplies to 32 bits only */
  const {T} low = (a >> 16) * (b & 0xffff) + ({T})(({U})(a & 0xffff) * ({U})(b & 0xffff) >> 16);
  const {T} middle = (a & 0xffff) * (b >> 16) + (low & 0xffff);
  return ({T})(({U})((a >> 16) * (b >> 16) + (low >> 16) + (((middle >> 15) + 1) >> 1)) + ({U})c);
#else
  return ({T})((((uint64_t)({U})c << 32 | 0x80000000u) + (uint64_t)((int64_t)a * b)) >> 32);
#endif
}})"},
      {"in_order", {}, R"({T} in_order_{t}({T} sum) {{
#if defined(__GNUC__) && (defined(__thumb__) || defined(__riscv))
  /* Regrouping sums, or sharing loads between them, would take more registers than there are. */
  __asm__ volatile("" : "+r"(sum) : : "memory");
#endif
  return sum;
}})"},
      {"saturate", {}, R"(int32_t saturate_{t}(int32_t x) {{
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT) && defined(__thumb2__)
  __asm__("ssat %0, #{bits}, %1" : "=r"(x) : "r"(x) : "cc");
  return x;
#else
  return x < INT{bits}_MIN ? INT{bits}_MIN : x > INT{bits}_MAX ? INT{bits}_MAX : x;
#endif
}})"},
  };
  return table;
}

/// These are defined only under the core's macro.
const std::vector<Definition>& word_functions() {
  static const std::vector<Definition> table = {
      {"load_word", {}, R"({U} load_word_{t}(const void* bytes) {{
  {U} word;
  __builtin_memcpy(&word, bytes, 4);
  return word;
}})"},
      {"store_word",
       {},
       "void store_word_{t}(void* bytes, {U} word) {{ __builtin_memcpy(bytes, &word, 4); }}"},
      {"lanes_in_order", {}, R"(int32x4_t lanes_in_order_{t}(int32x4_t sums) {{
  __asm__ volatile("" : "+w"(sums) : : "memory");
  return sums;
}})"},
      {"even_bytes", {}, R"({U} even_bytes_{t}({U} word) {{
  __asm__("{sign}xtb16 %0, %1" : "=r"(word) : "r"(word));
  return word;
}})"},
      {"odd_bytes", {}, R"({U} odd_bytes_{t}({U} word) {{
  __asm__("{sign}xtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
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
      {"at_most", {}, "{T} at_most_{t}({T} x, {T} limit) {{ return x > limit ? limit : x; }}"},
      {"at_least", {}, "{T} at_least_{t}({T} x, {T} limit) {{ return x < limit ? limit : x; }}"},
      {"fma", {}, R"({T} fma_{t}({T} a, {T} b, {T} c) {{
#if defined(__GNUC__) && defined(__OPTIMIZE__) && (defined(__ARM_FEATURE_FMA) || defined(__riscv_flen))
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}})"},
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
    case DType::F16:
    case DType::BF16:
    case DType::U16: return "uint16_t";
    case DType::U32: return "uint32_t";
    case DType::U64: return "uint64_t";
    case DType::F32: return "float";
    case DType::F64: return "double";
    case DType::Index: break;
    default: return "uint8_t";  // also for Bool and the narrow types
  }
  bug("an Index has no C type until it is given a width");
}

std::string Prelude::function(std::string_view name, DType dtype) {
  const std::string full_name = fmt::format("{}_{}", name, short_name(dtype));
  if (!defined_.insert(full_name).second) return full_name;
  const bool needs_core = std::ranges::count(word_functions(), name, &Definition::name) > 0;
  const std::vector<Definition>& table = needs_core        ? word_functions()
                                         : is_float(dtype) ? float_functions()
                                                           : integer_functions();
  const auto definition = std::ranges::find(table, name, &Definition::name);
  if (definition == table.end() || dtype == DType::F16 || dtype == DType::BF16) {
    bug("C has no {} of {}", name, name_of(dtype));
  }
  for (const std::string_view used : definition->uses) function(used, dtype);
  const bool wide = size_of(dtype) == 8;
  (needs_core ? core_functions_ : functions_) += fmt::format(
      fmt::runtime("HELPER " + std::string(definition->text) + "\n"), fmt::arg("T", value_type(dtype)),
      fmt::arg("t", short_name(dtype)), fmt::arg("U", wide ? "uint64_t" : "uint32_t"),
      fmt::arg("bits", 8 * size_of(dtype)), fmt::arg("sign", is_signed(dtype) ? 's' : 'u'));
  return full_name;
}

std::string_view Prelude::core_macro() {
  uses_core_ = true;
  return "CORE_KERNELS";
}

std::string Prelude::core_text() const {
  if (!uses_core_) return "";
  std::string features = target_.has("dsp") ? " && defined(__ARM_FEATURE_DSP)" : "";
  if (target_.has("mve"))
    features = fmt::format(" && \\\n    defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE >= {}",
                           target_.has("mve.fp") ? 3 : 1);
  return fmt::format(R"(
/* Other compilers and processors get plain loops, with the same results. */
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARMEL__) && defined(__ARM_FEATURE_UNALIGNED){}
#define CORE_KERNELS
{}{}#endif
)",
                     features, target_.has("mve") ? "#include <arm_mve.h>\n" : "", core_functions_);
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
  constexpr std::string_view kHelper = R"(
#ifdef __GNUC__
#define HELPER static inline __attribute__((__always_inline__, __unused__))
#else
#define HELPER static inline
#endif
)";
  return fmt::format("#include <stdint.h>\n{}{}{}{}{}{}", uses_floats_ ? kExactFloats : "",
                     types_.empty() ? "" : kMayAlias, types_,
                     functions_.empty() && core_functions_.empty() ? "" : kHelper, functions_, core_text());
}

}  // namespace ingot::emit::c
