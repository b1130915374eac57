#include "support/c_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace ingot {
namespace {

// Keywords of C and C++, and the macros that compilers and the usual headers define under plain names.
constexpr std::string_view kReservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float for friend "
    "goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq "
    "_Alignas _Alignof _Atomic _BitInt _Bool _Complex _Generic _Imaginary _Noreturn _Pragma _Static_assert "
    "_Thread_local _Accum _Fract _Sat _Float16 _Float32 _Float64 _Float128 _Nonnull _Nullable "
    "BUFSIZ EOF INFINITY NAN NULL complex errno i386 linux noreturn stderr stdin stdout unix";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }

bool is_usable(const std::string& name) {
  static const std::vector<std::string> reserved = split(kReservedWords, ' ');
  if (name.empty() || is_digit(name[0]) || name.starts_with("__")) return false;
  const bool like_a_macro = std::ranges::none_of(name, is_lower) &&
                            (name.starts_with('_') || name.starts_with("TVM") || name.ends_with("_MAX") ||
                             name.ends_with("_MIN") || name.ends_with("_WIDTH"));
  return !like_a_macro && std::ranges::count(reserved, name) == 0;
}

}  // namespace

std::string c_sanitized(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](char letter) { return !is_digit(letter) && !is_lower(letter) && !is_upper(letter); }, '_');
  return name;
}

std::string c_comment(std::string_view text) {
  std::string comment = "/* ";
  for (const char letter : text) {
    const std::string pair = {comment.back(), letter};
    if (pair == "*/" || pair == "/*" || pair == "??") comment += ' ';
    if (letter >= ' ' && letter <= '~') {
      comment += letter;
    } else {
      comment += fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return comment + " */";
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char byte : text) {
    // A question mark could start a trigraph.
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    literal += is_plain ? std::string(1, byte) : fmt::format("\\{:03o}", static_cast<uint8_t>(byte));
  }
  return literal + '"';
}

std::string c_float(double value, bool single) {
  const char* suffix = single ? "f" : "";
  const bool has_short_decimal = std::abs(value) < 1e7 && value * 256 == std::floor(value * 256);
  if (!has_short_decimal) return fmt::format("{:a}{}", value, suffix);
  return fmt::format("{}{}{}", value, value == std::floor(value) ? ".0" : "", suffix);
}

std::string CNames::claim(std::string_view text) {
  std::string stem = c_sanitized(text);
  if (!is_usable(stem)) stem = "tensor_" + stem;
  std::string name = stem;
  for (int number = 1; !taken_.insert(lower_case(name)).second; ++number) {
    name = fmt::format("{}_{}", stem, number);
  }
  return name;
}

void CNames::release(const std::string& name) { taken_.erase(lower_case(name)); }

}  // namespace ingot
