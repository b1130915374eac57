#pragma once

#include <filesystem>

#include "support/bytes.h"

namespace ingot {

/// The contents of a file, mapped read-only. Throws UserError, naming the file, if it cannot be read.
Bytes map_file(const std::filesystem::path& path);

}  // namespace ingot
