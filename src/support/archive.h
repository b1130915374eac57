#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

struct archive;

namespace ingot {

/// SOURCE_DATE_EPOCH, or else 0.
int64_t source_date();

/// Streams an uncompressed archive. Dates come from SOURCE_DATE_EPOCH, so its bytes are reproducible.
class ArchiveWriter {
 public:
  enum class Format : uint8_t { Tar, Zip };

  ArchiveWriter(OutputFile& file, Format format);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  /// Adds a member that consists of `pieces`. The name is ASCII.
  void add(std::string_view name, const std::vector<Bytes>& pieces);
  void finish();

 private:
  void check(int64_t status);

  OutputFile* file_;
  std::exception_ptr write_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

struct ArchiveMember {
  std::string name;
  Bytes data;
};

/// The files of a zip archive, unpacked. Throws UserError if it is damaged.
std::vector<ArchiveMember> read_zip(const Bytes& contents);

}  // namespace ingot
