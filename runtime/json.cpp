#include "runtime/json.h"

#include <algorithm>
#include <charconv>

#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

template <class Number, class... Base>
bool read_number(std::string_view text, Number& value, Base... base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end();
}

void append_utf8(std::string& text, uint32_t code) {
  constexpr uint8_t kLeading[] = {0x00, 0xc0, 0xe0, 0xf0};
  int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLeading[trailing] | code >> 6 * trailing);
  while (trailing-- > 0) text += static_cast<char>(0x80 | (code >> 6 * trailing & 0x3f));
}

}  // namespace

class Json::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Json document() {
    Json result = value(0);
    skip_space();
    require(at_ == text_.size());
    return result;
  }

 private:
  static constexpr int kMaxDepth = 64;

  void require(bool condition) const {
    if (!condition) throw Error("malformed JSON at byte " + std::to_string(at_));
  }

  std::string_view take(size_t count) {
    require(count <= text_.size() - at_);
    at_ += count;
    return text_.substr(at_ - count, count);
  }

  std::string_view take_while(std::string_view letters) {
    return take(std::min(text_.find_first_not_of(letters, at_), text_.size()) - at_);
  }

  void skip_space() { take_while(" \t\r\n"); }

  bool accept(std::string_view token) {
    skip_space();
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  Json value(int depth) {
    require(depth < kMaxDepth);
    Json result;
    if (accept("{")) {
      result.type_ = Type::Object;
      result.children_ = children("}", depth);
    } else if (accept("[")) {
      result.type_ = Type::Array;
      result.children_ = children("]", depth);
    } else if (accept("\"")) {
      result.type_ = Type::String;
      result.text_ = rest_of_string();
    } else if (accept("true")) {
      result.text_ = "true";
    } else if (!accept("false") && !accept("null")) {
      result.type_ = Type::Number;
      result.text_ = take_while("+-.0123456789eE");
      double number = 0;
      require(read_number(result.text_, number));
    }
    return result;
  }

  std::vector<Json> children(std::string_view closer, int depth) {
    std::vector<Json> result;
    while (!accept(closer)) {
      require(result.empty() || accept(","));
      std::string key;
      if (closer == "}") {
        require(accept("\""));
        key = rest_of_string();
        require(accept(":"));
      }
      result.push_back(value(depth + 1));
      result.back().key_ = std::move(key);
    }
    return result;
  }

  std::string rest_of_string() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    std::string result;
    for (char letter = take(1)[0]; letter != '"'; letter = take(1)[0]) {
      if (letter != '\\') {
        result += letter;
      } else if (const char escape = take(1)[0]; escape == 'u') {
        append_utf8(result, code_point());
      } else {
        require(kEscapes.find(escape) != std::string_view::npos);
        result += kMeanings[kEscapes.find(escape)];
      }
    }
    return result;
  }

  uint32_t code_point() {
    uint32_t high = 0;
    require(read_number(take(4), high, 16));
    if (high >> 11 != 0xd800 >> 11) return high;
    uint32_t low = 0;
    require(high < 0xdc00 && take(2) == "\\u" && read_number(take(4), low, 16) && low >> 10 == 0xdc00 >> 10);
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
  }

  std::string_view text_;
  size_t at_ = 0;
};

Json Json::parse(std::string_view text) { return Parser(text).document(); }

void Json::expect(Type type, const char* description) const {
  if (type_ != type) throw Error((key_.empty() ? "a value" : "'" + key_ + "'") + " is not " + description);
}

bool Json::contains(std::string_view key) const {
  expect(Type::Object, "an object");
  return std::ranges::find(children_, key, &Json::key_) != children_.end();
}

const Json& Json::operator[](std::string_view key) const {
  if (!contains(key)) throw Error("'" + std::string(key) + "' is missing");
  return *std::ranges::find(children_, key, &Json::key_);
}

const std::vector<Json>& Json::array() const {
  expect(Type::Array, "an array");
  return children_;
}

const std::string& Json::string() const {
  expect(Type::String, "a string");
  return text_;
}

int64_t Json::integer() const {
  expect(Type::Number, "a number");
  int64_t value = 0;
  if (!read_number(text_, value)) throw Error(text_ + " is not a 64-bit integer");
  return value;
}

double Json::number() const {
  expect(Type::Number, "a number");
  double value = 0;
  read_number(text_, value);  // the parser has checked it
  return value;
}

}  // namespace ingot::runtime
