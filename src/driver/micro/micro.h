// `ingot micro`: makes firmware projects, and has their own tools build and flash them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/micro/project.h"

namespace ingot::driver::micro {

struct Request {
  std::filesystem::path folder;
  std::string platform;              ///< may be empty, but for `create`
  std::vector<std::string> options;  ///< each is NAME=VALUE
  bool force = false;
  bool is_quiet = false;  ///< whether tools' output is shown only if they fail
};

void create(const Request& request, const std::filesystem::path& archive, Progress& progress);

/// The project, with the request's options over its own.
Project open(const Request& request, Progress& progress);
void build(const Project& project, const Request& request, Progress& progress);
/// Builds first.
void flash(const Project& project, const Request& request, Progress& progress);

/// A table of the options of the request's platform, or else of its project's.
std::string list_options(const Request& request);

}  // namespace ingot::driver::micro
