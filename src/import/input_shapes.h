#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::import {

/// The dimensions that `--input-shapes` gives, by input name.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

}  // namespace ingot::import
