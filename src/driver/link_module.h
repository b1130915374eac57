#pragma once

#include <filesystem>

#include "package/mlf/archive.h"

namespace ingot::driver {

/// Whether a module of an archive is run as a package, for want of the C interface.
bool needs_linking(const package::mlf::StoredModule& module);

/// Links its objects, or builds its C with $CC, and writes a package for this machine to `path`.
void link_module(const package::mlf::StoredModule& module, const std::filesystem::path& path);

}  // namespace ingot::driver
