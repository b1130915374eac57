#include "target/configuration.h"

#include <algorithm>
#include <cctype>

#include "support/error.h"

namespace ingot::target {
namespace {

using Words = std::vector<std::string>;

// Splits a list of targets into the words of each. A comma ends a target, unless it is quoted or joins the
// items of a value, as in -mattr=+a,+b.
std::vector<Words> split_targets(std::string_view text) {
  std::vector<Words> targets(1);
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) targets.back().push_back(std::exchange(word, ""));
  };
  const auto is_gap = [&](size_t at) { return at == text.size() || std::isspace(uint8_t(text[at])) != 0; };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\'' || text[at] == '"') {
      const size_t end = text.find(text[at], at + 1);
      if (end == std::string_view::npos) refuse("the target '{}' has an unclosed quote", text);
      word += text.substr(at + 1, end - at - 1);
      at = end;
    } else if (is_gap(at)) {
      end_word();
    } else if (text[at] == ',' && (word.find('=') == std::string::npos || is_gap(at + 1))) {
      end_word();
      targets.emplace_back();
    } else {
      word += text[at];
    }
  }
  end_word();
  return targets;
}

void set_from_word(Options& options, const std::string& word) {
  const size_t start = word.find_first_not_of('-');
  const size_t equals = word.find('=');
  if (start == 2 && equals == std::string::npos) return options.set(word.substr(start), "true");
  if (start == 0 || start > 2 || equals == std::string::npos) {
    refuse("cannot read '{}' in the target; write options as in 'llvm -mcpu=haswell'", word);
  }
  options.set(word.substr(start, equals - start), word.substr(equals + 1));
}

void apply_flag(const std::string& flag, const std::string& text, std::initializer_list<Options*> selected) {
  for (Options* options : selected) {
    for (const Option& option : options->kind().options) {
      if (options->kind().flag(option) == flag) return options->set(option.name, text);
    }
  }
  refuse_flag_of_absent_kind(flag);
  refuse("--{} is not an option of the chosen target, executor or runtime; see `ingot compile --help`", flag);
}

void check_combination(const Options& executor, const Options& runtime) {
  const auto& interface = executor.get<std::string>("interface-api");
  const bool unpacked = executor.get<bool>("unpacked-api");
  if (runtime.kind().name == "cpp" && (interface != "packed" || unpacked)) {
    refuse(
        "executor aot with interface-api={} and unpacked-api={} does not work with runtime cpp; "
        "interface-api=packed with unpacked-api=false, the default, does",
        interface, unpacked);
  }
}

}  // namespace

Options parse_target(std::string_view text) {
  const std::vector<Words> targets = split_targets(text);
  for (const Words& words : targets) {
    if (words.empty()) refuse("the target '{}' lacks a kind; write it as in 'llvm -mcpu=haswell'", text);
    find_kind(Category::Target, words.front());
  }
  if (targets.size() > 1) refuse("the target '{}' names llvm more than once; name it once", text);
  Options options(find_kind(Category::Target, targets[0][0]));
  for (size_t i = 1; i < targets[0].size(); ++i) set_from_word(options, targets[0][i]);
  return options;
}

Configuration configure(const Request& request) {
  Options target = parse_target(request.target);
  Options executor(find_kind(Category::Executor, request.executor));
  Options runtime(find_kind(Category::Runtime, request.runtime));
  for (const auto& [flag, text] : request.flags) apply_flag(flag, text, {&target, &executor, &runtime});
  check_combination(executor, runtime);

  Options passes(pass_kind());
  for (const std::string& setting : request.pass_config) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) refuse("--pass-config takes name=value, not '{}'", setting);
    passes.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return {resolve(target), executor, runtime, passes};
}

}  // namespace ingot::target
