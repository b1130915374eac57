#include "support/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "support/error.h"

namespace ingot {
namespace {

size_t edit_distance(std::string_view first, std::string_view second) {
  const std::string from = lower_case(first);
  const std::string to = lower_case(second);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_name(std::string_view name, const std::vector<std::string>& known) {
  INGOT_CHECK(!known.empty());
  return std::ranges::min(known, {}, [&](const std::string& other) { return edit_distance(name, other); });
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t kMostChoices = 16;
  if (known.empty()) return "there are none";
  const std::string nearest = nearest_name(name, known);
  const bool close = 2 * edit_distance(name, nearest) <= std::max(name.size(), nearest.size());
  if (close || known.size() > kMostChoices) return fmt::format("did you mean '{}'?", nearest);
  return fmt::format("choose from: {}", fmt::join(known, ", "));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    const std::string_view part = text.substr(begin, end - begin);
    if (const size_t first = part.find_first_not_of(' '); first != std::string_view::npos) {
      parts.emplace_back(part.substr(first, part.find_last_not_of(' ') + 1 - first));
    }
    begin = end + 1;
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool control = (static_cast<uint8_t>(letter) < ' ' && letter != '\n') || letter == '\x7f';
    result += control ? fmt::format("\\x{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace ingot
