#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ingot/offload.h"
#include "runtime/library.h"

namespace ingot::runtime {

/// The libraries that a package carries for its custom operators and its back ends.
class Externs {
 public:
  using Members = std::function<std::span<const std::byte>(std::string_view name)>;

  /// Loads those that `table` lists, and points `code` at their functions.
  void load(std::string_view table, const Members& member, const Library& code);

  /// These surround an inference. `end` throws Error if a back end has failed.
  void begin(int threads) const;
  void end() const;

 private:
  struct BackEnd {
    decltype(&ingot_offload_begin) begin;
    decltype(&ingot_offload_end) end;
  };

  std::vector<std::unique_ptr<Library>> libraries_;
  std::vector<BackEnd> back_ends_;
};

}  // namespace ingot::runtime
