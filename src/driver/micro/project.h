// A firmware project's folder, and the record that ingot keeps in it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "support/files.h"
#include "support/progress.h"

namespace ingot::driver::micro {

using Options = std::map<std::string, std::string>;

struct ProjectModel {
  uint32_t fingerprint = 0;
  bool overwrites_inputs = false;
  std::string manifest;  ///< the path of its file
};

struct Project {
  std::filesystem::path folder;  ///< absolute
  std::string platform;
  std::string target;  ///< the models'
  Options options;     ///< those that were given
  std::map<std::string, ProjectModel> models;
  std::map<std::string, uint32_t> written;  ///< the checksum of each file, as ingot wrote it
};

uint32_t checksum(std::string_view text);

bool is_project(const std::filesystem::path& folder);
/// Throws UserError if the folder is none.
Project read_project(const std::filesystem::path& folder);

/// Writes `files` and the record, in place of what `project.written` lists. A file that the user has changed
/// or made is lost only with `force`, and is never deleted.
void write_project(Project project, const Files& files, bool force, Progress& progress);

}  // namespace ingot::driver::micro
