#include "support/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <zip.h>

#include <cstdlib>

#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

template <class Type, class Free>
std::unique_ptr<Type, Free> own(Type* pointer, Free free) {
  return {pointer, free};
}

Bytes unpack(zip_t* zip, zip_uint64_t index) {
  const auto file = own(zip_fopen_index(zip, index, 0), zip_fclose);
  if (!file) refuse("{}", zip_strerror(zip));
  // Reading to the end checks the CRC, and does not trust the size that the archive states.
  std::string data;
  std::vector<char> chunk(1 << 16);
  while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) refuse("{}", zip_file_strerror(file.get()));
    data.append(chunk.data(), count);
  }
  return Bytes::own(std::move(data));
}

}  // namespace

int64_t source_date() {
  const char* text = std::getenv("SOURCE_DATE_EPOCH");
  if (text == nullptr || *text == '\0') return 0;
  const std::optional<int64_t> seconds = parse_integer(text);
  if (!seconds || *seconds < 0) refuse("SOURCE_DATE_EPOCH is '{}'; it must be seconds since 1970", text);
  return *seconds;
}

ArchiveWriter::ArchiveWriter(OutputFile& file, Format format)
    : file_(&file), archive_(archive_write_new(), archive_write_free) {
  if (format == Format::Tar) {
    check(archive_write_set_format_gnutar(archive_.get()));
  } else {
    check(archive_write_set_format_zip(archive_.get()));
    check(archive_write_zip_set_compression_store(archive_.get()));
  }
  check(archive_write_set_bytes_per_block(archive_.get(), 0));  // no buffering, and no padding at the end
  const auto write = [](archive*, void* writer, const void* data, size_t size) -> la_ssize_t {
    auto& self = *static_cast<ArchiveWriter*>(writer);
    try {
      if (self.file_ != nullptr) self.file_->write({static_cast<const std::byte*>(data), size});
    } catch (...) {  // must not unwind through C
      self.write_error_ = std::current_exception();
      self.file_ = nullptr;
    }
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_open(archive_.get(), this, nullptr, write, nullptr));
}

// Freeing an unfinished archive would complete it.
ArchiveWriter::~ArchiveWriter() { file_ = nullptr; }

void ArchiveWriter::add(std::string_view name, const std::vector<Bytes>& pieces) {
  size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  const auto entry = own(archive_entry_new(), archive_entry_free);
  archive_entry_set_pathname(entry.get(), std::string(name).c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_mtime(entry.get(), source_date(), 0);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  check(archive_write_header(archive_.get(), entry.get()));
  for (const Bytes& piece : pieces) {
    for (size_t at = 0; at < piece.size();) {  // libarchive takes under 2 GiB at a time
      const la_ssize_t written = archive_write_data(archive_.get(), piece.data() + at, piece.size() - at);
      check(written);
      at += written;
    }
  }
}

void ArchiveWriter::finish() { check(archive_write_close(archive_.get())); }

void ArchiveWriter::check(int64_t status) {
  if (write_error_) std::rethrow_exception(write_error_);
  if (status < 0) bug("libarchive: {}", archive_error_string(archive_.get()));
}

std::vector<ArchiveMember> read_zip(const Bytes& contents) {
  zip_error_t error;
  zip_error_init(&error);
  const auto release_error = own(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(contents.data(), contents.size(), 0, &error);
  const auto zip = own(zip_open_from_source(source, ZIP_RDONLY, &error), zip_discard);
  if (!zip) {
    zip_source_free(source);
    refuse("{}", zip_error_strerror(&error));
  }
  std::vector<ArchiveMember> members;
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    Bytes data = unpack(zip.get(), index);
    members.push_back({zip_get_name(zip.get(), index, 0), std::move(data)});
  }
  return members;
}

}  // namespace ingot
