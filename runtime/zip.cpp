#include "runtime/zip.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

constexpr size_t kMostBytes = INT32_MAX;  // beyond this, writers turn to zip64

#pragma pack(push, 1)
struct Description {
  uint16_t version_needed = 20;
  uint16_t flags = 0;
  uint16_t compression = 0;
  uint16_t time = 0;
  uint16_t date = 1 << 5 | 1;  // the first of January 1980
  uint32_t crc = 0;
  uint32_t stored_size = 0;
  uint32_t size = 0;
  uint16_t name_size = 0;
  uint16_t extra_size = 0;
};

struct LocalHeader {
  uint32_t signature = 0x04034b50;
  Description description;
};

struct DirectoryEntry {
  uint32_t signature = 0x02014b50;
  uint16_t version_made_by = 20;
  Description description;
  uint16_t comment_size = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint32_t external_attributes = 0;
  uint32_t header_offset = 0;
};

struct End {
  uint32_t signature = 0x06054b50;
  uint32_t disks = 0;
  uint16_t count_on_disk = 0;
  uint16_t count = 0;
  uint32_t directory_size = 0;
  uint32_t directory_offset = 0;
  uint16_t comment_size = 0;
};
#pragma pack(pop)

uint32_t crc32(std::span<const std::byte> data) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; uint32_t& entry : table) {
      entry = byte++;
      for (int bit = 0; bit < 8; ++bit) entry = entry >> 1 ^ (entry & 1) * 0xedb88320;
    }
    return table;
  }();
  uint32_t crc = UINT32_MAX;
  for (const std::byte byte : data) crc = crc >> 8 ^ kTable[(crc ^ std::to_integer<uint32_t>(byte)) & 0xff];
  return ~crc;
}

[[noreturn]] void damaged() { throw Error("it is damaged, or is not an .npz or .npy file"); }

std::span<const std::byte> slice(std::span<const std::byte> archive, size_t offset, size_t size) {
  if (offset > archive.size() || size > archive.size() - offset) damaged();
  return archive.subspan(offset, size);
}

template <class Record>
Record read(std::span<const std::byte> archive, size_t offset) {
  Record record;
  std::memcpy(&record, slice(archive, offset, sizeof record).data(), sizeof record);
  if (record.signature != Record().signature) damaged();
  return record;
}

template <class Record>
void append(std::string& archive, const Record& record) {
  archive.append(reinterpret_cast<const char*>(&record), sizeof record);
}

}  // namespace

std::vector<ZipMember> index_zip(std::span<const std::byte> archive) {
  if (archive.size() > kMostBytes) throw Error("it is larger than 2 GiB");
  const End end = read<End>(archive, archive.size() - sizeof(End));
  std::vector<ZipMember> members;
  for (size_t at = end.directory_offset; members.size() < end.count;) {
    const auto entry = read<DirectoryEntry>(archive, at);
    const Description& member = entry.description;
    if (member.compression != 0) throw Error("it is compressed");
    const Description local = read<LocalHeader>(archive, entry.header_offset).description;
    const size_t start = entry.header_offset + sizeof(LocalHeader) + local.name_size + local.extra_size;
    const std::span<const std::byte> name = slice(archive, at + sizeof entry, member.name_size);
    members.push_back(
        {{reinterpret_cast<const char*>(name.data()), name.size()}, slice(archive, start, member.size)});
    if (crc32(members.back().data) != member.crc) damaged();
    at += sizeof entry + member.name_size + member.extra_size + entry.comment_size;
  }
  return members;
}

std::string make_zip(const std::vector<ZipMember>& members) {
  std::string archive;
  std::string directory;
  for (const auto& [name, data] : members) {
    if (archive.size() + data.size() > kMostBytes) throw Error("the arrays are larger than 2 GiB");
    const auto size = static_cast<uint32_t>(data.size());
    const Description description{.crc = crc32(data),
                                  .stored_size = size,
                                  .size = size,
                                  .name_size = static_cast<uint16_t>(name.size())};
    append(directory, DirectoryEntry{.description = description,
                                     .header_offset = static_cast<uint32_t>(archive.size())});
    directory += name;
    append(archive, LocalHeader{.description = description});
    archive.append(name).append(reinterpret_cast<const char*>(data.data()), data.size());
  }
  const auto count = static_cast<uint16_t>(members.size());
  const End end{.count_on_disk = count,
                .count = count,
                .directory_size = static_cast<uint32_t>(directory.size()),
                .directory_offset = static_cast<uint32_t>(archive.size())};
  append(archive += directory, end);
  return archive;
}

}  // namespace ingot::runtime
