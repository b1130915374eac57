// Runs TVM's graph JSON: a table of calls to packed functions, on tensors that share numbered storage.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/library.h"
#include "runtime/mapping.h"
#include "runtime/packed.h"
#include "runtime/runtime.h"
#include "runtime/thread_pool.h"

namespace ingot::runtime {

/// What instances share.
struct GraphProgram {
  /// Lends the library the threads of whichever instance calls it.
  GraphProgram(std::string_view json, std::span<const std::byte> parameters, const Library& library,
               const Manifest& manifest);

  struct Entry {
    DataType type;
    std::vector<int64_t> shape;
    size_t storage = 0;
    const std::byte* weight = nullptr;
  };
  struct Call {
    PackedFunction function = nullptr;
    std::vector<size_t> entries;
  };

  std::vector<Entry> entries;
  std::vector<Call> calls;    ///< one for each of the manifest's steps
  std::vector<size_t> ports;  ///< the entries of the inputs, then of the outputs
};

class GraphExecutor {
 public:
  GraphExecutor(const GraphProgram& program, ThreadPool& pool);

  void bind(std::span<const void* const> inputs, std::span<void* const> outputs);
  void run_step(size_t step);

 private:
  const GraphProgram& program_;
  ThreadPool& pool_;
  Mapping workspace_;
  std::vector<PackedTensor> tensors_;                  ///< for each entry
  std::vector<std::vector<PackedTensor*>> arguments_;  ///< for each call
  std::vector<int> type_codes_;
};

}  // namespace ingot::runtime
