#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// The entry of `known` that takes the fewest edits to reach from `name`, ignoring case. `known` is not
/// empty.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);

/// The end of a message about an unknown name: "did you mean 'x'?" if one is close, or else the choices.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// The parts between separators, without the spaces around them. Empty parts are left out.
std::vector<std::string> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

/// `text` with control characters, but for newlines, spelled out, so that a name in a model cannot drive a
/// terminal.
std::string printable(std::string_view text);

/// The value of `text`, if all of it is a decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace ingot
