#include "target/description.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "support/download.h"
#include "support/error.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"
#include "target/registry.h"

namespace ingot::target {
namespace {

using Json = nlohmann::ordered_json;
using Words = std::vector<std::string>;

constexpr size_t kMostDownloadBytes = 1 << 20;
constexpr std::chrono::seconds kDownloadTimeLimit(10);

// Splits a list of targets into the words of each. A comma ends a target, unless it is quoted or joins the
// items of a value, as in -mattr=+a,+b.
std::vector<Words> split_targets(std::string_view text) {
  std::vector<Words> targets(1);
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) targets.back().push_back(std::exchange(word, ""));
  };
  const auto is_gap = [&](size_t at) { return at == text.size() || std::isspace(uint8_t(text[at])) != 0; };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\'' || text[at] == '"') {
      const size_t end = text.find(text[at], at + 1);
      if (end == std::string_view::npos) refuse("the target '{}' has an unclosed quote", text);
      word += text.substr(at + 1, end - at - 1);
      at = end;
    } else if (is_gap(at)) {
      end_word();
    } else if (text[at] == ',' && (word.find('=') == std::string::npos || is_gap(at + 1))) {
      end_word();
      targets.emplace_back();
    } else {
      word += text[at];
    }
  }
  end_word();
  return targets;
}

std::pair<std::string, std::string> read_setting(const std::string& word) {
  const size_t start = word.find_first_not_of('-');
  const size_t equals = word.find('=');
  if (start == 2 && equals == std::string::npos) return {word.substr(start), "true"};
  if (start == 0 || start > 2 || equals == std::string::npos) {
    refuse("cannot read '{}' in the target; write options as in 'llvm -mcpu=haswell'", word);
  }
  return {word.substr(start, equals - start), word.substr(equals + 1)};
}

std::vector<Description> from_text(const std::string& text) {
  std::vector<Description> all;
  for (const Words& words : split_targets(text)) {
    if (words.empty()) refuse("the target '{}' lacks a kind; write it as in 'llvm -mcpu=haswell'", text);
    Description& description = all.emplace_back(Description{words[0]});
    for (size_t i = 1; i < words.size(); ++i) description.settings.push_back(read_setting(words[i]));
  }
  return all;
}

std::vector<Description> from_json(const Json& json, const std::string& origin) {
  if (json.is_string()) return from_text(json.get<std::string>());
  std::vector<Description> all;
  if (json.is_array() && !json.empty()) {
    for (const Json& item : json) std::ranges::move(from_json(item, origin), std::back_inserter(all));
    return all;
  }
  if (!json.contains("kind"))
    refuse(R"({} lacks a kind; write it as in {{"kind": "llvm", "mcpu": "haswell"}})", origin);
  Description own{flag_text(json["kind"], "'kind' in " + origin)};
  for (const auto& [name, value] : json.items()) {
    // TVM exports `features` too, but derives them from the rest.
    if (name == "kind" || name == "host" || name == "features" || value.is_null()) continue;
    own.settings.emplace_back(name, flag_text(value, fmt::format("'{}' in {}", name, origin)));
  }
  if (!json.value("host", Json()).is_null()) all = from_json(json["host"], origin);
  if (all.size() == 1 && all[0].kind == own.kind) {  // a CPU is its own host
    std::ranges::move(own.settings, std::back_inserter(all[0].settings));
  } else {
    all.insert(all.begin(), std::move(own));
  }
  return all;
}

/// A file that happens to be called "c" or "llvm" does not count.
bool names_file(const std::string& given) {
  if (std::ranges::count(registry(), given, &Kind::name) > 0) return false;
  std::error_code ignored;
  return lower_case(given).ends_with(".json") || std::filesystem::exists(given, ignored);
}

}  // namespace

std::vector<Description> read_descriptions(const std::string& given) {
  const auto read = [](std::string_view text, const std::string& origin) {
    return from_json(parse_json(text, origin), origin);
  };
  const size_t start = given.find_first_not_of(" \t\r\n");
  if (start != std::string::npos && (given[start] == '{' || given[start] == '['))
    return read(given, "the target");
  if (const size_t end = given.find("://"); end < given.find(' ')) {
    if (const std::string scheme = lower_case(given.substr(0, end)); scheme != "http" && scheme != "https") {
      refuse("ingot reads targets over http and https only; save {} and name the file", given);
    }
    return read(download(given, kMostDownloadBytes, kDownloadTimeLimit), given);
  }
  return names_file(given) ? read(as_text(map_file(given)), given) : from_text(given);
}

}  // namespace ingot::target
