// Which buffer each tensor lies in, and when each buffer is in use.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ingot::memory {

enum class Device : uint8_t { Cpu = 1 };  ///< DLPack's numbers

enum class Space : uint8_t { Input, Output, Weights, Workspace, State };

struct Buffer {
  Space space = Space::Workspace;
  Device device = Device::Cpu;
  int port = 0;    ///< of an input or output
  ir::Expr bytes;  ///< symbolic if a shape is open
  Bytes data;      ///< of weights, or what a state starts as
  int first = -1;  ///< the steps that use it
  int last = -1;
  std::optional<int> pool;  ///< that it is pinned to
};

struct Location {
  int buffer = 0;     ///< the storage id
  ir::Expr position;  ///< in elements, as an Expr of the tensor's axes
  ir::Shape whole;    ///< what the buffer holds while the tensor is part of it
};

struct Storage {
  std::vector<ir::TensorId> steps;  ///< the nodes that kernels compute, in the schedule's order
  std::vector<Buffer> buffers;
  std::unordered_map<ir::TensorId, Location> locations;
};

/// The pool that each of some tensors must lie in.
using Pins = std::map<ir::TensorId, int>;

/// Results and the parts of Concats are written where they belong, equal constants are stored once, and an
/// elementwise result takes the place of a source that is no longer needed, as a next state does of the
/// present one. Needs `insert_copies` to have run.
Storage assign_storage(const ir::Graph& graph, const Pins& pins = {});

/// For executors whose memory has no offsets: a block for each buffer of the workspace, shared by those that
/// are never in use together. Blocks count from 0, and other buffers get -1.
std::vector<int> share_whole_buffers(const Storage& storage);

}  // namespace ingot::memory
