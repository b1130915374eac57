// ELF objects to libraries and programs. The objects are from native.h, or from a C compiler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace ingot::emit {

/// The contents of a file, in order. Weights stay pieces of their own, so that they are never copied.
using Pieces = std::vector<Bytes>;

/// One object out of several.
Bytes join_objects(const std::vector<std::string>& objects);
/// The object with all its definitions made local, but for these. Throws UserError if it is not ELF.
Bytes keep_global(const Bytes& object, const std::vector<std::string>& symbols);
/// The 64-bit object with other contents in one section, to whose start alone its code may refer.
Pieces fill_section(const Bytes& object, std::string_view section, Pieces contents);

/// A shared library that depends on nothing. `soname` may be empty.
Bytes link_shared(const Pieces& object, const std::string& soname);
/// A static library with an index.
Bytes make_archive(const Pieces& object, const std::string& member);
/// A static program that starts at `_start`.
Bytes link_program(const std::string& object);

enum class ElfKind : uint8_t { Object, Shared };
/// Nothing for any other file, or for one of another architecture.
std::optional<ElfKind> kind_of_elf(const Bytes& file, const std::string& triple);
bool exports_function(const Bytes& library, std::string_view name);
/// A shared library from a user's objects, which may call the C library. Throws UserError if they do not
/// link.
Bytes link_users(const std::vector<Bytes>& objects);

/// A library of `link_library` as it lies in memory, at any address that starts a page.
struct Image {
  std::string bytes;
  int64_t entry = 0;
};
/// Throws UserError if it lacks the function `entry`, or needs a dynamic linker.
Image load_image(const Bytes& library, std::string_view entry);

}  // namespace ingot::emit
