#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"
#include "target/registry.h"

namespace ingot::cli {

std::string complete_flag(const std::string& given, const std::vector<std::string>& flags) {
  std::vector<std::string> matches;
  for (const std::string& flag : flags) {
    if (flag == given) return flag;
    if (flag.starts_with(given)) matches.push_back(flag);
  }
  if (matches.size() == 1) return matches[0];
  // tvmc's run has no --input-shapes, so scripts may shorten --inputs.
  if (given == "--input" && std::ranges::count(matches, "--inputs") > 0) return "--inputs";
  if (!matches.empty()) throw UsageError(fmt::format("{} could be {}", given, fmt::join(matches, " or ")));
  target::refuse_flag_of_absent_kind(given.substr(2));
  throw UsageError(fmt::format("unknown flag {}; {}", given, suggestion(given, flags)));
}

import::InputShapes parse_input_shapes(std::string_view text) {
  const auto malformed = [whole = text] {
    return UsageError(fmt::format(
        "cannot read --input-shapes '{}'; write it as \"name:[1,3,224,224] other:[?,<=8]\"", whole));
  };
  import::InputShapes shapes;
  // A name may hold anything, even colons and brackets: it ends at the first colon that a bracket follows.
  for (size_t start = 0; (start = text.find_first_not_of(" ,\t\n", start)) != std::string_view::npos;) {
    size_t colon = start;
    size_t open = 0;
    do {
      colon = text.find(':', colon + 1);
      open = text.find_first_not_of(' ', colon + 1);
      if (colon == std::string_view::npos || open == std::string_view::npos) throw malformed();
    } while (text[open] != '[');
    const size_t close = text.find(']', open);
    if (close == std::string_view::npos) throw malformed();

    std::vector<import::Extent> shape;
    for (const std::string& word : split(text.substr(open + 1, close - open - 1), ',')) {
      const bool is_bound = word.starts_with("<=");
      const std::optional<int64_t> size = word == "?" ? 0 : parse_integer(word.substr(is_bound ? 2 : 0));
      if (!size || (is_bound && *size < 1)) throw malformed();
      shape.push_back(is_bound ? import::Extent::up_to(*size) : *size);
    }
    const std::string name(text.substr(start, colon - start));
    if (!shapes.emplace(name, shape).second) {
      throw UsageError(fmt::format("--input-shapes gives '{}' more than once", name));
    }
    start = close + 1;
  }
  return shapes;
}

std::set<std::string> parse_names(std::string_view flag, const std::vector<std::string>& lists,
                                  const std::vector<std::string>& known) {
  std::set<std::string> names;
  for (const std::string& list : lists) {
    for (const std::string& name : split(list, ',')) {
      if (std::ranges::count(known, name) == 0) {
        throw UsageError(fmt::format("{} does not take '{}'; {}", flag, name, suggestion(name, known)));
      }
      names.insert(name);
    }
  }
  return names;
}

}  // namespace ingot::cli
