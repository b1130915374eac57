// A pool and an offset for each buffer.
#pragma once

#include <vector>

#include "ingot/abi.h"
#include "memory/placement.h"
#include "memory/storage.h"

namespace ingot::memory {

/// The memories that a model may use. Pools are numbered through the constant ones, then the workspaces.
struct Memories {
  std::vector<Pool> constant = {{"weights"}};
  std::vector<Pool> workspace = {{"workspace"}};
  int64_t constant_alignment = INGOT_ALIGNMENT;
  int64_t workspace_alignment = INGOT_ALIGNMENT;
  bool holds_ports = false;    ///< inputs and outputs lie in the workspace
  bool holds_scratch = false;  ///< so does each kernel's scratch, since there is one thread
};

struct Plan {
  std::vector<std::optional<Place>> places;  ///< of each buffer, but for ports that the caller owns
  std::vector<int64_t> pool_bytes;
  int64_t weight_bytes = 0;
  int64_t workspace_bytes = 0;
  int64_t live_bytes = 0;  ///< which no workspace could be smaller than
};

/// An open size counts at its upper bound. With no workspace, only the weights are placed. Ports that lie in
/// the workspace have their lifetimes stretched to the run's ends.
Plan plan(Storage& storage, const Memories& memories);

}  // namespace ingot::memory
