// A model as a .so, .a or .o file, with a header. See docs/libraries.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "driver/pipeline.h"

namespace ingot::driver {

bool is_library(const std::filesystem::path& output);
std::filesystem::path header_path(const std::filesystem::path& output);

/// Throws now the UserErrors that do not depend on the model.
void check_library(const CompileRequest& request);

struct Library {
  std::string header;
  std::vector<Bytes> contents;
};
Library make_library(const CompileRequest& request, const Build& built);

}  // namespace ingot::driver
