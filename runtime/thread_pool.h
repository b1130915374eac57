#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "ingot/abi.h"
#include "runtime/mapping.h"

namespace ingot::runtime {

/// Runs steps on the caller's thread and `threads - 1` others. One thread at a time may call it.
class ThreadPool {
 public:
  ThreadPool(int threads, size_t scratch_bytes);
  ~ThreadPool();

  int threads() const;
  /// As `ingot_context::parallel_for`.
  void run(ingot_kernel kernel, void* const* arguments, const ingot_split& split);

 private:
  class Worker;

  Mapping scratch_;  ///< the caller's comes first
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace ingot::runtime
