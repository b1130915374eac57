#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

namespace ingot::runtime {

using TarIndex = std::map<std::string, std::span<const std::byte>, std::less<>>;

/// The files of an uncompressed tar archive, in place: each starts a multiple of 512 bytes into it. Names
/// longer than 100 bytes are not understood. Throws Error if the archive is damaged or incomplete.
TarIndex index_tar(std::span<const std::byte> archive);

}  // namespace ingot::runtime
