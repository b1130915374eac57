#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace ingot {

/// The contents of files, by their relative paths.
using Files = std::map<std::string, std::string>;

/// The contents of a file, mapped read-only. Throws UserError, naming the file, if it cannot be read.
Bytes map_file(const std::filesystem::path& path);

/// Throws UserError if the file is empty, or is what a failed download leaves: a Git LFS pointer or a web
/// page.
void refuse_placeholder(const std::filesystem::path& path, const Bytes& contents);

/// Throws UserError if writing `output` would destroy `input`.
void refuse_overwriting(const std::filesystem::path& input, const std::filesystem::path& output);

inline std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A file that appears whole or not at all: until `commit`, whatever is at the path stays as it is. A device
/// or a pipe is written directly. Failures are UserErrors.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> data);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;  ///< `path_`, with links followed
  std::string partial_;                ///< where the data goes meanwhile
  int descriptor_ = -1;
};

/// Throws now what OutputFile would throw after the work is done.
void check_writable(const std::filesystem::path& path);

/// Makes signals that end the process remove uncommitted OutputFiles first. For a program's `main` to call.
void remove_partial_files_on_signals();

}  // namespace ingot
