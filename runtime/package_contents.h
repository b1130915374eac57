#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "runtime/externs.h"
#include "runtime/format.h"
#include "runtime/graph_executor.h"
#include "runtime/library.h"
#include "runtime/mapping.h"
#include "runtime/runtime.h"
#include "runtime/tar_index.h"

namespace ingot::runtime {

class Package::Contents {
 public:
  /// The graph, or else the entry and its weights.
  struct Code {
    std::optional<GraphProgram> graph;
    ingot_entry entry = nullptr;
    const void* weights = nullptr;
    Externs externs;
  };

  explicit Contents(const std::string& path);

  const Manifest& manifest() const { return manifest_; }
  /// The first call checks the CPU, the weights and the code, and loads the code.
  const Code& code();

 private:
  std::span<const std::byte> member(std::string_view name) const;
  std::span<const std::byte> intact_member(std::string_view name) const;
  Code load();
  void load_externs(Externs& externs) const;
  void check_cpu() const;
  Error unreadable(const Error& why) const;

  std::string path_;
  Mapping file_;
  TarIndex members_;
  Manifest manifest_;
  std::mutex loading_;
  std::optional<Library> library_;
  std::optional<Code> code_;
};

}  // namespace ingot::runtime
