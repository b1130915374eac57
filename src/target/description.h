// The ways to write a target: text, or JSON that is inline, in a file or at a URL.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace ingot::target {

/// One target as it was written, not yet checked.
struct Description {
  std::string kind;
  std::vector<std::pair<std::string, std::string>> settings;
};

/// Reads "kind -key=value -key=a,b --switch", or several such with commas between them; or else JSON, such as
/// {"kind": "llvm", "mcpu": "haswell"} or a list of those, which `given` is or names.
std::vector<Description> read_descriptions(const std::string& given);

}  // namespace ingot::target
