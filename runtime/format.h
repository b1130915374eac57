// What the writer and the reader of a package agree on. See docs/package-format.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "runtime/runtime.h"

namespace ingot::runtime {

constexpr int64_t kFormatVersion = 1;

constexpr std::string_view kManifestMember = "manifest.json";
constexpr std::string_view kLibraryMember = "library.so";
constexpr std::string_view kWeightsMember = "weights.bin";
// For the graph executor, TVM's names take the place of those two.
constexpr std::string_view kGraphLibraryMember = "mod.so";
constexpr std::string_view kGraphMember = "mod.json";
constexpr std::string_view kParametersMember = "mod.params";
/// Lists the libraries of custom operators and back ends, if there are any.
constexpr std::string_view kExternsMember = "externs.json";
constexpr std::string_view kChecksumsMember = "checksums.txt";

Manifest parse_manifest(std::string_view text);

/// Finds accidental damage at the speed of memory. It is no defence against deliberate changes.
class Checksum {
 public:
  void add(std::span<const std::byte> data);
  /// The member's line in checksums.txt.
  std::string line(std::string_view member) const;

 private:
  static constexpr size_t kLanes = 4;
  static constexpr size_t kBlock = kLanes * sizeof(uint64_t);

  void add_blocks(const std::byte* data, size_t count);

  uint64_t lanes_[kLanes] = {1, 2, 3, 4};
  std::byte pending_[kBlock] = {};
  uint64_t size_ = 0;
};

}  // namespace ingot::runtime
