// --config files: defaults for flags, in TVM's JSON.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ingot::cli {

using Settings = std::vector<std::pair<std::string, std::string>>;

/// The flags that a config file stands for, of the `known` ones. If `given`, the command line's own flags,
/// name another executor or runtime, the file's is left out with its options.
Settings read_config(const std::string& name, const std::vector<std::string>& known,
                     const std::map<std::string, std::string>& given);

}  // namespace ingot::cli
