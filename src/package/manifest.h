#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "runtime/runtime.h"

namespace ingot::package {

/// The contents of manifest.json.
nlohmann::ordered_json to_json(const runtime::Manifest& manifest);

/// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const nlohmann::ordered_json& json);

}  // namespace ingot::package
