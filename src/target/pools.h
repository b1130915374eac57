// The user's names for the memories of a device, and what must go in which.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingot::target {

struct Pool {
  std::string name;
  std::optional<int64_t> limit;
};

/// The pool flags, as text.
struct PoolRequest {
  std::string workspace;                      ///< "a,b"
  std::vector<std::string> workspace_limits;  ///< each "pool:bytes"
  std::vector<std::string> targets;           ///< each "pool:kind,kind"
  std::string constant;
  std::vector<std::string> constant_limits;
  std::vector<std::string> pins;  ///< each "tensor:pool"
};

/// Each list is in order of preference. Where one is empty, the generated code owns that memory.
struct Pools {
  std::vector<Pool> workspace;
  std::vector<Pool> constant;
  std::map<std::string, std::string> pins;  ///< the pool for a tensor, by its name in the model
};

Pools parse_pools(const PoolRequest& request);

}  // namespace ingot::target
