#include "target/configuration.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"
#include "target/description.h"
#include "target/executors.h"
#include "target/tuning.h"

namespace ingot::target {
namespace {

using Words = std::vector<std::string>;

void apply_flag(const std::string& flag, const std::string& text, const std::vector<Options*>& selected) {
  for (Options* options : selected) {
    for (const Option& option : options->kind().options) {
      if (options->kind().flag(option) == flag) return options->set(option.name, text);
    }
  }
  refuse_flag_of_absent_kind(flag);
  refuse("--{} is not an option of the chosen target, executor or runtime; see `ingot compile --help`", flag);
}

/// Empty if the request neither names an executor nor sets an option of one.
std::string named_executor(const Request& request) {
  if (!request.executor.empty()) return request.executor;
  for (const Kind& kind : registry()) {
    const auto is_set = [&](const Option& option) { return request.flags.contains(kind.flag(option)); };
    if (kind.category == Category::Executor && std::ranges::any_of(kind.options, is_set)) return kind.name;
  }
  return "";
}

/// The target that code is generated for, which takes its core from cmsis-nn if it names none.
Target resolve_targets(std::vector<Options>& targets, Words& notices) {
  Options& last = targets.back();
  if (last.kind().name == "llvm") return resolve(last);
  if (targets.size() > 1) {
    const auto& core = targets[0].get<std::string>("mcpu");
    if (!last.is_given("mcpu") && !core.empty()) {
      last.set("mcpu", fmt::format("{}{}", core, fmt::join(targets[0].get<Words>("mattr"), "")));
    }
    notices.emplace_back("cmsis-nn selects ingot's own kernels; the CMSIS-NN library is not needed");
  }
  return resolve_c(last);
}

void note_options_without_effect(const std::vector<Options*>& selected, Words& notices) {
  Words names;
  for (const Options* options : selected) {
    for (const Option& option : options->kind().options) {
      if (!option.has_effect && options->is_given(option.name)) names.push_back(option.name);
    }
  }
  if (!names.empty())
    notices.push_back(fmt::format("these options change nothing in ingot: {}", fmt::join(names, ", ")));
}

Goal parse_goal(const std::string& name) {
  const std::map<std::string, Goal> goals = {
      {"balanced", Goal::Balanced}, {"speed", Goal::Speed}, {"ram", Goal::Ram}, {"flash", Goal::Flash}};
  if (!goals.contains(name)) refuse("--optimize takes balanced, speed, ram or flash, not '{}'", name);
  return goals.at(name);
}

int64_t parse_ram_limit(const std::string& text, const Configuration& configuration) {
  const int64_t bytes = parse_integer(text).value_or(0);
  if (bytes <= 0) refuse("--ram-limit takes a number of bytes, not '{}'", text);
  if (!configuration.target.is_c || configuration.executor.kind().name != "aot")
    refuse("--ram-limit is for firmware with a planned workspace; use --target c with the aot executor");
  return bytes;
}

}  // namespace

std::vector<Options> parse_targets(const std::string& text) {
  const std::vector<Description> descriptions = read_descriptions(text);
  Words kinds;
  for (const Description& description : descriptions) {
    if (std::ranges::count(kinds, description.kind) > 0) {
      refuse("the target '{}' names {} more than once; name it once", text, description.kind);
    }
    kinds.push_back(find_kind(Category::Target, description.kind).name);
  }
  const bool is_composite = kinds == Words{"cmsis-nn", "c"} || kinds == Words{"dnnl", "llvm"};
  if (!is_composite && (kinds.size() > 1 || kinds[0] == "cmsis-nn" || kinds[0] == "dnnl")) {
    refuse("ingot has no target '{}'; use 'llvm', 'c', 'dnnl, llvm' or 'cmsis-nn, c'",
           fmt::join(kinds, ", "));
  }
  std::vector<Options> targets;
  for (const Description& description : descriptions) {
    Options& options = targets.emplace_back(find_kind(Category::Target, description.kind));
    for (const auto& [name, value] : description.settings) {
      if (name == "executor" || name == "runtime") {
        refuse("the {0} is no part of a target; take it out of '{1}', and use --{0}", name, text);
      }
      options.set(name, value);
    }
  }
  return targets;
}

Configuration configure(const Request& request) {
  std::vector<Options> targets = parse_targets(request.target);
  const bool is_c = targets.back().kind().name == "c";
  const std::string usual_runtime = is_c ? "crt" : "cpp";
  const std::string executor = named_executor(request);
  Configuration configuration{
      .executor = Options(find_kind(Category::Executor, executor.empty() ? "aot" : executor)),
      .is_executor_named = !executor.empty(),
      .runtime =
          Options(find_kind(Category::Runtime, request.runtime.empty() ? usual_runtime : request.runtime)),
      .passes = Options(pass_kind()),
      .pools = parse_pools(request.pools)};
  std::vector<Options*> selected = {&configuration.executor, &configuration.runtime, &configuration.passes};
  for (Options& options : targets) selected.push_back(&options);
  for (const auto& [flag, text] : request.flags) apply_flag(flag, text, selected);
  for (const std::string& setting : request.pass_config) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) refuse("--pass-config takes name=value, not '{}'", setting);
    if (setting.starts_with("tir.add_lower_pass=")) {
      refuse("ingot cannot run TVM's passes, which may change results; leave tir.add_lower_pass out");
    }
    configuration.passes.set(setting.substr(0, equals), setting.substr(equals + 1));
  }

  configuration.target = resolve_targets(targets, configuration.notices);
  if (!is_c && targets.size() > 1) {
    configuration.back_ends = {targets.front().kind().name};
    configuration.target.text.insert(0, configuration.back_ends.front() + ", ");
  }
  configuration.target.goal = parse_goal(request.goal);
  if (configuration.passes.get<bool>("ingot.poor_configs"))
    configuration.target.tuning = std::make_shared<Tuning>(Tuning{.starts_poor = true});
  if (!request.ram_limit.empty()) configuration.ram_limit = parse_ram_limit(request.ram_limit, configuration);
  complete_executor(configuration);
  note_options_without_effect(selected, configuration.notices);
  return configuration;
}

}  // namespace ingot::target
