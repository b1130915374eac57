#pragma once

#include <cstddef>
#include <span>

namespace ingot::runtime {

/// Generated code, loaded from a shared object in memory. Nothing is written to disk.
class Library {
 public:
  explicit Library(std::span<const std::byte> image);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  /// Null if the library has no such symbol.
  void* find(const char* symbol) const;
  /// Throws Error instead.
  void* require(const char* symbol) const;

 private:
  Library() = default;

  int descriptor_ = -1;
  void* handle_ = nullptr;
};

}  // namespace ingot::runtime
