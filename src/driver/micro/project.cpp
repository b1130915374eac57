#include "driver/micro/project.h"

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "package/manifest.h"
#include "runtime/serve/ingot_protocol.h"
#include "support/error.h"
#include "support/json.h"

namespace ingot::driver::micro {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kRecord = "ingot-project.json";

std::string record_of(const Project& project) {
  Json models = Json::object();
  for (const auto& [name, model] : project.models) {
    models[name] = {{"fingerprint", model.fingerprint},
                    {"overwrites_inputs", model.overwrites_inputs},
                    {"manifest", model.manifest}};
  }
  return package::to_text({{"platform", project.platform},
                           {"options", project.options},
                           {"target", project.target},
                           {"models", models},
                           {"written", project.written}});
}

bool is_present(const fs::path& path) {
  std::error_code absent;
  return exists(symlink_status(path, absent));
}

/// Nothing for what ingot cannot have written, such as a link.
std::optional<uint32_t> checksum_of_file(const fs::path& path) {
  if (std::error_code absent; !is_regular_file(symlink_status(path, absent))) return std::nullopt;
  return checksum(as_text(map_file(path)));
}

bool stays_inside(const fs::path& name) { return name.is_relative() && std::ranges::count(name, "..") == 0; }

void write_all(const fs::path& folder, const Files& files) {
  std::deque<OutputFile> outputs;
  for (const auto& [name, text] : files) {
    const fs::path parent = (folder / name).parent_path();
    std::error_code error;
    create_directories(parent, error);
    if (error) refuse("cannot make the folder {}: {}", parent.string(), error.message());
    outputs.emplace_back(folder / name).write(text);
  }
  for (OutputFile& output : outputs) output.commit();
}

}  // namespace

uint32_t checksum(std::string_view text) {
  uint32_t crc = 0;
  for (const char byte : text) crc = ingot_crc(crc, byte);
  return crc;
}

bool is_project(const fs::path& folder) { return is_present(folder / kRecord); }

Project read_project(const fs::path& folder) {
  if (!is_project(folder))
    refuse("{} is not a firmware project; make one with `ingot micro create`", folder.string());
  const fs::path path = folder / kRecord;
  const Json record = parse_json(as_text(map_file(path)), path.string());
  try {
    Project project{
        .folder = canonical(folder), .platform = record.at("platform"), .target = record.at("target")};
    for (const auto& [name, value] : record.at("options").items())
      project.options[name] = flag_text(value, name);
    for (const auto& [name, model] : record.at("models").items())
      project.models[name] = {model.at("fingerprint"), model.at("overwrites_inputs"), model.at("manifest")};
    record.at("written").get_to(project.written);
    return project;
  } catch (const Json::exception&) {
    refuse("{} is damaged; restore it, or remove it and run `ingot micro create` again", path.string());
  }
}

void write_project(Project project, const Files& files, bool force, Progress& progress) {
  std::map<std::string, uint32_t> before = std::exchange(project.written, {});
  Files changed;
  std::vector<std::string> conflicts;
  for (const auto& [name, text] : files) {
    const uint32_t wanted = project.written[name] = checksum(text);
    const auto old = before.extract(name);
    const std::optional<uint32_t> found = checksum_of_file(project.folder / name);
    if (found == wanted) continue;  // keeps its date, so that it is not built again
    const bool is_users = is_present(project.folder / name) && !(old && found == old.mapped());
    if (!is_users || force) {
      changed[name] = text;
    } else if (old && old.mapped() == wanted) {
      progress.notice(fmt::format("kept your changes to {}", name));
    } else {
      conflicts.push_back(name);
    }
  }
  if (!conflicts.empty()) {
    refuse("that would overwrite your {} in {}; choose another folder, or give --force",
           fmt::join(conflicts, ", "), project.folder.string());
  }
  changed[kRecord] = record_of(project);
  write_all(project.folder, changed);

  for (const auto& [name, crc] : before) {
    const fs::path path = project.folder / name;
    if (!stays_inside(name) || !is_present(path)) continue;
    if (std::error_code error; checksum_of_file(path) != crc || !remove(path, error))
      progress.notice(fmt::format("kept {}, which the project no longer needs", name));
  }
}

}  // namespace ingot::driver::micro
