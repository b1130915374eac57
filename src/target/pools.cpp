#include "target/pools.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ingot::target {
namespace {

/// Splits at the last colon, since a tensor's name may hold others.
std::pair<std::string, std::string> split_setting(std::string_view flag, const std::string& text,
                                                  std::string_view form) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) refuse("{} takes {}, not '{}'", flag, form, text);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

Pool& find_pool(std::vector<Pool>& pools, std::string_view flag, const std::string& name) {
  std::vector<std::string> known;
  for (Pool& pool : pools) {
    if (pool.name == name) return pool;
    known.push_back(pool.name);
  }
  refuse("{} names the pool '{}', which is not among those listed; {}", flag, name, suggestion(name, known));
}

std::vector<Pool> parse_list(const std::string& flag, const std::string& names,
                             const std::vector<std::string>& limits) {
  std::vector<Pool> pools;
  for (const std::string& name : split(names, ',')) pools.push_back({name});
  const std::string limit_flag = flag + "-size-hint-bytes";
  for (const std::string& setting : limits) {
    const auto [name, text] = split_setting(limit_flag, setting, "POOL:BYTES");
    const int64_t bytes = parse_integer(text).value_or(-2);
    if (bytes < -1) refuse("{} takes a number of bytes, or -1 for no limit, not '{}'", limit_flag, text);
    find_pool(pools, limit_flag, name).limit = bytes < 0 ? std::nullopt : std::optional(bytes);
  }
  return pools;
}

}  // namespace

Pools parse_pools(const PoolRequest& request) {
  Pools pools{parse_list("--workspace-pools", request.workspace, request.workspace_limits),
              parse_list("--constant-pools", request.constant, request.constant_limits)};
  std::vector<Pool> all = pools.workspace;
  all.insert(all.end(), pools.constant.begin(), pools.constant.end());
  for (const Pool& pool : all) {
    if (std::ranges::count(all, pool.name, &Pool::name) > 1) {
      refuse("there is more than one pool named '{}'; give each its own name", pool.name);
    }
  }
  for (const std::string& setting : request.targets) {
    const auto [name, text] = split_setting("--workspace-pools-targets", setting, "POOL:TARGET,...");
    find_pool(pools.workspace, "--workspace-pools-targets", name);
    const std::vector<std::string> kinds = split(text, ',');
    if (std::ranges::count(kinds, "c") + std::ranges::count(kinds, "cmsis-nn") == 0) {
      refuse("no kernel could use the pool '{0}'; give --workspace-pools-targets {0}:c", name);
    }
  }
  for (const std::string& setting : request.pins) {
    const auto [tensor, name] = split_setting("--pin-tensor", setting, "TENSOR:POOL");
    pools.pins[tensor] = find_pool(all, "--pin-tensor", name).name;
  }
  return pools;
}

}  // namespace ingot::target
