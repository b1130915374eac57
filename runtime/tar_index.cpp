#include "runtime/tar_index.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "runtime/mapping.h"
#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

constexpr size_t kBlock = 512;

struct Header {
  std::string_view block;

  std::string_view name() const { return block.substr(0, std::min<size_t>(block.find('\0'), 100)); }
  std::string_view size_field() const { return block.substr(124, 12); }
  std::string_view checksum_field() const { return block.substr(148, 8); }
  bool is_file() const { return block[156] == '0' || block[156] == '\0'; }
  bool is_end() const { return block.find_first_not_of('\0') == std::string_view::npos; }
};

// Octal digits, or, for 8 GiB and more, big-endian binary after a byte of 0x80.
uint64_t number(std::string_view field) {
  uint64_t value = 0;
  if (field.front() == '\x80') {
    for (const char byte : field.substr(1)) value = value << 8 | static_cast<uint8_t>(byte);
  } else {
    for (const char digit : field) {
      if (digit >= '0' && digit <= '7') value = value * 8 + (digit - '0');
    }
  }
  return value;
}

uint64_t sum(std::string_view bytes) {
  uint64_t total = 0;
  for (const char byte : bytes) total += static_cast<uint8_t>(byte);
  return total;
}

bool is_intact(const Header& header) {
  const std::string_view field = header.checksum_field();  // which itself counts as spaces
  return number(field) == sum(header.block) - sum(field) + field.size() * ' ';
}

}  // namespace

TarIndex index_tar(std::span<const std::byte> archive) {
  TarIndex index;
  for (size_t at = 0;;) {
    const bool whole = archive.size() - at >= kBlock;
    const Header header{{reinterpret_cast<const char*>(archive.data()) + at, whole ? kBlock : 0}};
    if (at == 0 && (!whole || !is_intact(header))) throw Error("it is not an uncompressed tar archive");
    if (!whole) throw Error("it is truncated");
    if (header.is_end()) return index;
    if (!is_intact(header)) throw Error("its tar header at byte " + std::to_string(at) + " is damaged");
    at += kBlock;
    const uint64_t size = number(header.size_field());
    if (size > (archive.size() - at) / kBlock * kBlock) throw Error("it is truncated");
    std::string_view name = header.name();
    if (name.starts_with("./")) name.remove_prefix(2);
    if (header.is_file()) index[std::string(name)] = archive.subspan(at, size);
    at += round_up(size, kBlock);
  }
}

}  // namespace ingot::runtime
