#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "ingot/runtime.h"
#include "runtime/format.h"
#include "runtime/library.h"
#include "runtime/mapping.h"
#include "runtime/tar_index.h"

namespace ingot::runtime {

class Package::Contents {
 public:
  explicit Contents(const std::string& path);

  const Manifest& manifest() const { return manifest_; }
  const void* weights() const { return weights_.data(); }
  /// The first call checks the CPU, the weights and the code, and loads the code.
  ingot_entry entry();

 private:
  std::span<const std::byte> member(std::string_view name) const;
  void check_intact(std::string_view name) const;
  void check_cpu() const;
  Error unreadable(const Error& why) const;

  std::string path_;
  Mapping file_;
  TarIndex members_;
  Manifest manifest_;
  std::span<const std::byte> weights_;
  std::mutex loading_;
  std::optional<Library> library_;
};

}  // namespace ingot::runtime
