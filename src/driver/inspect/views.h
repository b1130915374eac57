// A description is a package's manifest, joined with its plan.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "runtime/runtime.h"
#include "support/files.h"

namespace ingot {
/// The files of page/.
Files inspect_page_files();
}  // namespace ingot

namespace ingot::driver {

std::string description_as_text(const runtime::Manifest& manifest, const nlohmann::ordered_json& description);
std::string description_as_html(const nlohmann::ordered_json& description);

}  // namespace ingot::driver
