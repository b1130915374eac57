#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::import {

/// The dimensions that `--input-shapes` gives, by input name.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

/// Where a name from `--input-shapes` is among the model's inputs. One that is not is refused.
size_t position_of_input(const std::string& name, const std::vector<std::string>& inputs);

}  // namespace ingot::import
