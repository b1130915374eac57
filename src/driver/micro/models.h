#pragma once

#include <filesystem>
#include <string>

#include "driver/micro/project.h"

namespace ingot::driver::micro {

/// The C of each model of the archive, with what ingot_models.h declares, as files of `folder`. Notes the
/// models and their target in `project`.
Files model_files(const std::filesystem::path& archive, const std::string& folder, Project& project);

}  // namespace ingot::driver::micro
