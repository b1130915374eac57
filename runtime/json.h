#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::runtime {

/// A JSON value. Malformed text, a missing key and a wrong type all throw Error.
class Json {
 public:
  static Json parse(std::string_view text);

  bool contains(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  const std::vector<Json>& array() const;
  const std::string& string() const;
  int64_t integer() const;
  double number() const;
  bool is_true() const { return type_ == Type::Literal && text_ == "true"; }

 private:
  enum class Type : uint8_t { Literal, Number, String, Array, Object };
  class Parser;

  void expect(Type type, const char* description) const;

  Type type_ = Type::Literal;
  std::string key_;   ///< within the enclosing object
  std::string text_;  ///< of a number, a string or `true`
  std::vector<Json> children_;
};

}  // namespace ingot::runtime
