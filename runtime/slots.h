#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/mapping.h"

namespace ingot::runtime {

/// An instance's blocks of memory that are sized at run time. They only grow, so that a repeated inference
/// allocates nothing. The first ones hold the outputs.
class Slots {
 public:
  Slots(size_t count, size_t output_count);

  /// As `ingot_context::reserve`.
  void* reserve(int64_t slot, int64_t bytes) noexcept;
  void* data(size_t slot) const { return blocks_[slot].data(); }
  /// If `input` lies in an output of the last run, gives the next run another block for that output.
  void protect(const void* input);

 private:
  std::vector<Mapping> blocks_;
  std::vector<Mapping> spares_;  ///< for each output
};

}  // namespace ingot::runtime
