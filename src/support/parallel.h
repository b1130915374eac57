#pragma once

#include <cstddef>
#include <functional>

namespace ingot {

/// Calls `job` for 0 to `count` - 1 on all available cores. If any throws, one of the exceptions is rethrown.
void parallel_for(size_t count, const std::function<void(size_t)>& job);

}  // namespace ingot
