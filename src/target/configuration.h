#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "target/registry.h"
#include "target/target.h"

namespace ingot::target {

/// The user's choices, as text.
struct Request {
  std::string target = "llvm";
  std::string executor = "aot";
  std::string runtime = "cpp";
  std::map<std::string, std::string> flags;  ///< by `Kind::flag`; they override the target string
  std::vector<std::string> pass_config;      ///< each "name=value"
};

/// The same choices, checked and completed with defaults.
struct Configuration {
  Target target;
  Options executor;
  Options runtime;
  Options passes;  ///< for example, passes.get<int64_t>("relay.FuseOps.max_depth")
};

/// Throws UserError for whatever is unknown, malformed, or does not go with the rest.
Configuration configure(const Request& request = {});

/// Reads "kind -key=value -key=a,b --switch".
Options parse_target(std::string_view text);

}  // namespace ingot::target
