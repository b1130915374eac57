#pragma once

#include <filesystem>
#include <string>

#include "driver/compile.h"

namespace ingot::driver {

/// One description in three forms.
struct Inspection {
  std::string text;
  std::string json;
  std::string html;  ///< one page, which loads nothing
};

/// Whether the file is something that `compile` writes, as opposed to a model.
bool is_compiled(const std::filesystem::path& path);

/// `module_name` may be empty, unless a C archive has several models.
Inspection inspect_package(const std::filesystem::path& path, const std::string& module_name);

/// Describes the package that the request would give.
Inspection inspect_model(CompileRequest request, Progress& progress);

}  // namespace ingot::driver
