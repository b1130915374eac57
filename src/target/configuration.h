#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "target/pools.h"
#include "target/registry.h"
#include "target/target.h"

namespace ingot::target {

/// The user's choices, as text.
struct Request {
  std::string target = "llvm";
  std::string executor;  ///< empty: the one that `flags` are for, if any; else the pipeline chooses
  std::string runtime;   ///< empty: the one for the target
  std::map<std::string, std::string> flags;  ///< by `Kind::flag`; they override the target string
  std::vector<std::string> pass_config;      ///< each "name=value"
  PoolRequest pools;
  std::string goal = "balanced";
  std::string ram_limit;  ///< in bytes; empty for none
};

/// The same choices, checked and completed with defaults.
struct Configuration {
  Target target;
  Options executor;
  bool is_executor_named = false;  ///< if not, `executor` is aot, and the pipeline may take vm instead
  Options runtime;
  Options passes;  ///< for example, passes.get<int64_t>("relay.FuseOps.max_depth")
  Pools pools;
  std::optional<int64_t> ram_limit;
  std::vector<std::string> back_ends;  ///< of a composite target, in the order in which they claim layers
  std::vector<std::string> notices;    ///< for the user

  bool uses_crt() const { return runtime.kind().name == "crt"; }
  /// Whether the result is an archive in Model Library Format, and not a package.
  bool writes_mlf() const { return target.is_c || uses_crt(); }
};

/// Throws UserError for whatever is unknown, malformed, or does not go with the rest.
Configuration configure(const Request& request = {});

/// Checks what `read_descriptions` reads.
std::vector<Options> parse_targets(const std::string& text);

}  // namespace ingot::target
