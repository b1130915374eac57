// JSON that users write.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace ingot {

/// Throws UserError, naming `origin`, the line and the column, if `text` is not JSON.
nlohmann::ordered_json parse_json(std::string_view text, std::string_view origin);

/// A string, a number, a boolean or a list of those, as a flag's value. Throws UserError, naming `what`, for
/// anything else.
std::string flag_text(const nlohmann::ordered_json& value, std::string_view what);

}  // namespace ingot
