#pragma once

#include <cstddef>
#include <span>

#include "ingot/abi.h"

namespace ingot::runtime {

/// Generated code, loaded from a shared object in memory. Nothing is written to disk.
class Library {
 public:
  explicit Library(std::span<const std::byte> image);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  ingot_entry entry() const { return entry_; }

 private:
  Library() = default;

  int descriptor_ = -1;
  void* handle_ = nullptr;
  ingot_entry entry_ = nullptr;
};

}  // namespace ingot::runtime
