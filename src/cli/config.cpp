#include "cli/config.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"
#include "target/registry.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Empty for "default", unless there is such a file.
fs::path find_config(const std::string& name) {
  std::error_code error;
  if (fs::exists(name, error) && !fs::is_directory(name, error)) return name;
  fs::path file = lower_case(name).ends_with(".json") ? name : name + ".json";
  if (fs::exists(file, error)) return file;
  std::set<fs::path> found;
  if (const char* folder = std::getenv("TVM_CONFIGS_JSON_DIR")) {
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; entry != end(entry); entry.increment(error)) {
      if (entry->path().filename() == file) found.insert(entry->path());
    }
  }
  if (!found.empty()) return *found.begin();
  if (name == "default") return {};
  refuse("cannot find the config {}, here or under $TVM_CONFIGS_JSON_DIR; give its path", file.string());
}

void add_kind(const std::string& flag, const Json& choice, const std::string& what, Settings& settings) {
  if (!choice.contains("kind")) refuse(R"({} lacks a kind; write it as in {{"kind": "aot"}})", what);
  const std::string kind = flag_text(choice["kind"], what);
  settings.emplace_back(flag, kind);
  for (const auto& [name, value] : choice.items()) {
    if (name != "kind" && !value.is_null())
      settings.emplace_back(fmt::format("{}-{}-{}", flag, kind, name), flag_text(value, what));
  }
}

void add_entry(const std::string& flag, const Json& value, const std::string& what, Settings& settings) {
  if (flag == "--targets" || flag == "--target") {
    settings.emplace_back("--target", value.is_string() ? value.get<std::string>() : value.dump());
  } else if ((flag == "--executor" || flag == "--runtime") && value.is_object()) {
    add_kind(flag, value, what, settings);
  } else if (flag == "--input-shapes" && value.is_object()) {
    std::string shapes;
    for (const auto& [name, shape] : value.items())
      shapes += fmt::format("{}:[{}] ", name, flag_text(shape, what));
    settings.emplace_back(flag, shapes);
  } else if (value.is_object()) {
    for (const auto& [name, item] : value.items())
      settings.emplace_back(flag, name + "=" + flag_text(item, what));
  } else if (value.is_array() && (flag == "--pass-config" || flag == "--pin-tensor" ||
                                  flag.find("-pools-") != std::string::npos)) {
    for (const Json& item : value) settings.emplace_back(flag, flag_text(item, what));
  } else {
    settings.emplace_back(flag, flag_text(value, what));
  }
}

}  // namespace

Settings read_config(const std::string& name, const std::vector<std::string>& known,
                     const std::map<std::string, std::string>& given) {
  const std::string path = find_config(name);
  if (path.empty()) return {};
  const Json config = parse_json(as_text(map_file(path)), path);
  if (!config.is_object()) refuse(R"({} must hold one object, such as {{"target": "llvm"}})", path);
  Settings settings;
  for (const auto& [key, value] : config.items()) {
    std::string flag = "--" + key;
    if (std::ranges::count(known, flag) == 0) std::ranges::replace(flag, '_', '-');
    if (value.is_null()) continue;
    if (value.contains("kind") && (flag == "--executor" || flag == "--runtime") && given.contains(flag) &&
        value["kind"] != given.at(flag)) {
      continue;
    }
    add_entry(flag, value, fmt::format("'{}' in {}", key, path), settings);
  }
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  for (const auto& [flag, value] : settings) {
    if (std::ranges::count(known, flag) > 0) continue;
    target::refuse_flag_of_absent_kind(flag.substr(2));
    refuse("{} sets {}, which is no flag of ingot's; did you mean {}?", path, flag,
           nearest_name(flag, known));
  }
  return settings;
}

}  // namespace ingot::cli
