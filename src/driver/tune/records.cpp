#include "driver/tune/records.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"
#include "support/json.h"

using Json = nlohmann::ordered_json;

namespace ingot::target {

void to_json(Json& json, const KernelConfig& config) {
  json = Json::object();
  for (const Knob& knob : kKnobs) {
    if (config.*knob.value != KernelConfig::kUnset) json[std::string(knob.name)] = config.*knob.value;
  }
}

void from_json(const Json& json, KernelConfig& config) {
  if (!json.is_object()) refuse("config must be an object");
  for (const auto& [name, value] : json.items()) {
    const auto* knob = std::ranges::find(kKnobs, std::string_view(name), &Knob::name);
    if (knob == kKnobs.end()) refuse("a kernel has no choice '{}'", name);
    if (!value.is_number_integer() || value < knob->least || value > knob->most)
      refuse("{} must be a whole number from {} to {}", name, knob->least, knob->most);
    config.*knob->value = value.get<int64_t>();
  }
}

}  // namespace ingot::target

namespace ingot::driver {
namespace {

constexpr int kVersion = 1;
constexpr std::string_view kLineStart = R"({"version":)";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::array<std::string_view, 4> kVerdicts = {"slower", "faster", "failed", "confirmed"};

/// Of AutoTVM, the auto-scheduler or MetaSchedule.
bool is_from_tvm(const Json& line) {
  return line.is_array() || (line.contains("input") && line.contains("result")) ||
         (line.contains("i") && line.contains("r"));
}

bool is_torn(std::string_view line) {
  return (line.starts_with(kLineStart) || kLineStart.starts_with(line)) && !Json::accept(line);
}

Record record_of(const Json& line) {
  if (line.at("version") != kVersion)
    refuse("it has version {}, and this ingot reads version {}", line["version"].dump(), kVersion);
  const auto* verdict = std::ranges::find(kVerdicts, line.at("verdict").get<std::string>());
  if (verdict == kVerdicts.end()) refuse("the verdict must be one of {}", fmt::join(kVerdicts, ", "));
  return {
      line.at("target"),         line.at("kernel"), line.value("description", ""),
      line.value("threads", 1),  line.at("config"), static_cast<Record::Verdict>(verdict - kVerdicts.begin()),
      line.value("speedup", 0.0)};
}

void add_line(std::string_view line, const std::string& origin, Records& records) {
  const Json json = parse_json(line, origin);
  const auto fail = [&](const std::exception& error) {
    refuse("{} is no tuning record: {}; mend or delete it, or tune again", origin, error.what());
  };
  try {
    is_from_tvm(json) ? void(records.has_tvm_lines = true) : records.all.push_back(record_of(json));
  } catch (const Json::exception& error) {
    fail(error);
  } catch (const UserError& error) {
    fail(error);
  }
}

target::KernelConfigs replay(const std::vector<Record>& records, const std::string& target, bool with_gains) {
  target::KernelConfigs configs;
  for (const Record& record : records) {
    if (record.target != target) continue;
    if (record.verdict == Record::Verdict::Confirmed) configs[record.kernel] = record.config;
    if (record.verdict == Record::Verdict::Faster && with_gains)
      configs[record.kernel] = configs[record.kernel].with(record.config);
  }
  std::erase_if(configs, [](const auto& entry) { return entry.second == target::KernelConfig(); });
  return configs;
}

void append(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::app | std::ios::binary);
  if (!(file << text << std::flush)) refuse("cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace

target::KernelConfigs Records::confirmed(const std::string& target) const {
  return replay(all, target, false);
}

target::KernelConfigs Records::most_promising(const std::string& target) const {
  return replay(all, target, true);
}

Records read_records(const std::filesystem::path& path, std::vector<std::string>& notices) {
  const Bytes contents = map_file(path);
  std::string_view text = as_text(contents);
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Records records;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.size() == text.size() && is_torn(line)) {
      records.torn_bytes = line.size();
      notices.push_back(fmt::format("the last line of {} is cut off, and is passed over", path.string()));
    } else if (line.find_first_not_of(" \t\r") != std::string_view::npos && !line.starts_with('#')) {
      add_line(line, fmt::format("line {} of {}", number, path.string()), records);
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  if (records.has_tvm_lines) {
    notices.push_back(fmt::format(
        "{} is a TVM tuning log, which is not used: ingot has other kernels, and `ingot tune` writes its own",
        path.string()));
  }
  return records;
}

void use_records(const std::filesystem::path& path, target::Configuration& configuration) {
  const Records records = read_records(path, configuration.notices);
  target::Target& target = configuration.target;
  if (!records.all.empty() && std::ranges::count(records.all, target.text, &Record::target) == 0) {
    configuration.notices.push_back(
        fmt::format("{} is not used: it was tuned for '{}', and the target is '{}'", path.string(),
                    records.all.back().target, target.text));
  }
  if (!target.tuning) target.tuning = std::make_shared<target::Tuning>();
  target.tuning->overrides = records.confirmed(target.text);
}

Records open_records(const std::filesystem::path& path, std::vector<std::string>& notices) {
  append(path, "");
  if (!is_regular_file(path)) return {};
  Records records = read_records(path, notices);
  if (records.has_tvm_lines)
    refuse("{} is a TVM tuning log, which ingot's records would spoil; name another file", path.string());
  if (records.torn_bytes > 0) resize_file(path, file_size(path) - records.torn_bytes);
  if (file_size(path) > 0 && !as_text(map_file(path)).ends_with('\n')) append(path, "\n");
  return records;
}

void append_records(const std::filesystem::path& path, const std::vector<Record>& records) {
  std::string text;
  for (const Record& record : records) {
    const Json line = {{"version", kVersion},
                       {"target", record.target},
                       {"kernel", record.kernel},
                       {"description", record.description},
                       {"threads", record.threads},
                       {"config", record.config},
                       {"verdict", kVerdicts[static_cast<size_t>(record.verdict)]},
                       {"speedup", std::round(record.speedup * 1000) / 1000}};
    text += line.dump() + "\n";
  }
  append(path, text);
}

}  // namespace ingot::driver
