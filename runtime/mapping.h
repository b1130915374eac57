#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>

namespace ingot::runtime {

/// Page-aligned memory from the operating system.
class Mapping {
 public:
  /// A file's contents, read-only. Throws Error, naming the file.
  static Mapping of_file(const std::string& path);
  /// Writable zeros, in huge pages if there are enough of them.
  static Mapping of_zeros(size_t size);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(whole_, other.whole_);
    std::swap(used_, other.used_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const { return used_.data(); }
  std::span<std::byte> view() const { return used_; }

 private:
  std::span<std::byte> whole_;
  std::span<std::byte> used_;
};

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace ingot::runtime
