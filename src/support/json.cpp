#include "support/json.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "support/error.h"

namespace ingot {

using Json = nlohmann::ordered_json;

Json parse_json(std::string_view text, std::string_view origin) {
  constexpr int kMostDepth = 64;  // copying and printing a value are recursive
  const auto check_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMostDepth) refuse("{} is nested more than {} deep; flatten it", origin, kMostDepth);
    return true;
  };
  try {
    return Json::parse(text, check_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    refuse("{} is not JSON in UTF-8: {}", origin, message.substr(message.find("] ") + 2));
  }
}

std::string flag_text(const Json& value, std::string_view what) {
  std::vector<std::string> items;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (item.is_structured() || item.is_null()) {
      refuse("{} must be a string, a number, a boolean or a list of those", what);
    }
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return fmt::to_string(fmt::join(items, ","));
}

}  // namespace ingot
