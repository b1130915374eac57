#include "driver/micro/micro.h"

#include <algorithm>

#include "driver/micro/models.h"
#include "driver/micro/platforms.h"
#include "driver/table.h"
#include "support/channel.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::driver::micro {
namespace {

const Option& checked_option(const std::vector<Option>& options, const std::string& name,
                             const std::string& value) {
  const auto found = std::ranges::find(options, name, &Option::name);
  if (found == options.end()) {
    Words known(options.size());
    std::ranges::transform(options, known.begin(), &Option::name);
    refuse("the platform has no option '{}'; {}\nAnything else is set in the project's own files", name,
           suggestion(name, known));
  }
  if (!found->choices.empty() && std::ranges::count(found->choices, value) == 0)
    refuse("{} cannot be '{}'; {}", name, value, suggestion(value, found->choices));
  if (const int64_t count = parse_integer(value).value_or(0);
      found->is_count && (count < 1 || count > INT32_MAX))
    refuse("{} is '{}', which is not a whole number from 1 up", name, value);
  return *found;
}

void set_options(Project& project, const Words& settings, bool is_creating, Progress& progress) {
  const Words idle = {"verbose", "cmsis_path", "workspace_size_bytes", "gdbserver_port"};  // TVM's
  const std::vector<Option> options = find_platform(project.platform).options();
  for (const auto& [name, value] : project.options) checked_option(options, name, value);
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) refuse("--project-option takes NAME=VALUE, not '{}'", setting);
    const std::string name = setting.substr(0, equals);
    const std::string value = setting.substr(equals + 1);
    if (std::ranges::count(idle, name) > 0) {
      progress.notice(fmt::format("the project option {} has no effect", name));
      continue;
    }
    if (checked_option(options, name, value).shapes_files && !is_creating && value != option(project, name))
      refuse("{} is written into the project's files; change it with `ingot micro create`", name);
    project.options[name] = value;
  }
}

void fill_in(std::string& text, const Options& values) {
  for (const auto& [name, value] : values) {
    const std::string mark = "{{" + name + "}}";
    for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += value.size())
      text.replace(at, mark.size(), value);
  }
}

Files project_files(const std::filesystem::path& archive, Project& project) {
  const Platform& platform = find_platform(project.platform);
  Files models = model_files(archive, platform.models_folder(), project);
  Words sources;
  for (const auto& [name, text] : models) {
    if (name.ends_with(".c")) sources.push_back(name.substr(platform.models_folder().size()));
  }

  Files files{{".gitignore", "/build/\n"}};
  for (const auto& [name, text] : template_files()) {
    if (name.starts_with(project.platform + '/')) files[name.substr(project.platform.size() + 1)] = text;
  }
  for (const auto& [name, text] : serve_files())
    files[(name == "ingot_models.h" ? platform.models_folder() : platform.server_folder()) + name] = text;
  Options values = platform.complete(project, files);
  values["SOURCES"] = fmt::to_string(fmt::join(sources, "\n  "));
  for (auto& [name, text] : files) fill_in(text, values);
  files.merge(models);
  return files;
}

void run_tool(const Words& command, const Project& project, const Request& request, Progress& progress) {
  Channel tool(command, project.folder);
  tool.end_input();
  std::string printed;
  std::string_view nothing;
  while (const auto text = tool.exchange(nothing, Channel::Clock::time_point::max())) {
    if (request.is_quiet) {
      printed += *text;
    } else {
      progress.print(stderr, *text);
    }
  }
  const std::string failure = tool.finish(std::chrono::minutes(1));
  if (failure.empty()) return;
  progress.print(stderr, printed);
  find_platform(project.platform).check_tools(project);
  refuse("`{}` failed: {}", fmt::join(command, " "), failure);
}

}  // namespace

void create(const Request& request, const std::filesystem::path& archive, Progress& progress) {
  if (request.folder.empty()) refuse("the project's folder has an empty name; for this folder, write '.'");
  Project project{.folder = absolute(request.folder)};
  if (is_project(request.folder)) project = read_project(request.folder);
  if (!project.platform.empty() && project.platform != request.platform) {
    if (!request.force) {
      refuse("{} is a project for {}; choose another folder, or give --force", request.folder.string(),
             project.platform);
    }
    project.options.clear();
  }
  project.platform = request.platform;
  set_options(project, request.options, true, progress);
  const Files files = project_files(archive, project);
  for (const auto& [name, text] : files) refuse_overwriting(archive, project.folder / name);
  write_project(std::move(project), files, request.force, progress);
}

Project open(const Request& request, Progress& progress) {
  Project project = read_project(request.folder);
  if (!request.platform.empty() && request.platform != project.platform)
    refuse("{} is a project for {}, not {}", request.folder.string(), project.platform, request.platform);
  set_options(project, request.options, false, progress);
  return project;
}

void build(const Project& project, const Request& request, Progress& progress) {
  progress.stage("building");
  for (const Words& command : find_platform(project.platform).build(project, request.force))
    run_tool(command, project, request, progress);
}

void flash(const Project& project, const Request& request, Progress& progress) {
  const Platform& platform = find_platform(project.platform);
  const Words command = platform.simulator(project).empty() ? platform.flash(project) : Words{};
  build(project, request, progress);
  if (command.empty()) {
    progress.notice("there is no board to flash: `ingot run --device micro` starts this firmware itself");
    return;
  }
  progress.stage("flashing");
  run_tool(command, project, request, progress);
}

std::string list_options(const Request& request) {
  const std::string platform =
      request.platform.empty() ? read_project(request.folder).platform : request.platform;
  std::vector<Words> rows = {{"Option", "Default", "Meaning"}};
  for (const Option& entry : find_platform(platform).options()) {
    const std::string choices =
        entry.choices.empty() ? "" : fmt::format(": {}", fmt::join(entry.choices, ", "));
    rows.push_back({entry.name, entry.usual, entry.help + choices});
  }
  return format_table(rows, "<<<");
}

}  // namespace ingot::driver::micro
