#pragma once

#include <string>
#include <vector>

#include "target/registry.h"

namespace ingot::driver {

/// What `list` takes: "targets", "executors" and so on.
std::vector<std::string> list_topics();

/// What ingot has of a topic, with options, types and defaults.
std::string list(const std::string& topic, bool as_json);

/// An option's type, or its choices: "int", "packed|c".
std::string value_syntax(const target::Option& option);

}  // namespace ingot::driver
