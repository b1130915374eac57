// A pool and an offset for each buffer.
#pragma once

#include <map>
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

  /// Where a state lies in the state's own memory, and the weights that it starts as, unless it starts with
  /// one word throughout.
  struct State {
    int64_t offset = 0;
    std::optional<int> start;
  };
  std::map<int, State> states;  ///< by buffer
  int64_t state_bytes = 0;      ///< as in ingot/abi.h
};

/// States are filled a word of this many bytes at a time, and have room for whole ones.
constexpr int64_t kStateWord = 8;

/// An open size counts at its upper bound. With no workspace, only the weights are placed. Ports that lie in
/// the workspace have their lifetimes stretched to the run's ends.
Plan plan(Storage& storage, const Memories& memories);

}  // namespace ingot::memory
