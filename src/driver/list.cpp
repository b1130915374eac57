#include "driver/list.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "driver/pipeline.h"
#include "driver/table.h"
#include "import/onnx/import.h"
#include "import/tflite/import.h"
#include "package/manifest.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;
using target::Category;

constexpr std::string_view kOperatorsPreface = R"(# Operators

`ingot list operators` prints this page. A model that needs anything else is refused when it is compiled, with
the names of the operators that it lacks.

In ONNX, each opset has its own meaning. Strings, complex numbers and sparse tensors are refused. A *known* input
is a constant, or follows from constants and fixed shapes. Sizes may come from data unless a row says otherwise.
)";

/// A Markdown table, which also reads well in a terminal.
std::string describe_operators(std::string_view title, const import::OperatorLimits& operators) {
  size_t width = 0;
  for (const auto& [name, limits] : operators) width = std::max(width, name.size());
  std::string text =
      fmt::format("\n## {0}\n\n| {1:{2}} | Limits\n|-{3:-<{2}}-|-------\n", title, "Operator", width, "");
  for (const auto& [name, limits] : operators)
    text += fmt::format("| {:{}} |{}{}\n", name, width, limits.empty() ? "" : " ", limits);
  return text;
}

std::string topic_of(Category category) {
  return fmt::format("{}{}", name_of(category), category == Category::Pass ? "es" : "s");
}

// How the option is given on the command line.
std::string spelling(const target::Kind& kind, const target::Option& option) {
  return kind.category == Category::Pass ? "--pass-config " + option.name : "--" + kind.flag(option);
}

std::string describe_as_text(const target::Kind& kind) {
  std::vector<Row> rows;
  for (const target::Option& option : kind.options) {
    const std::string value = target::to_string(option.default_value);
    rows.push_back({"", spelling(kind, option), value_syntax(option), value.empty() ? "" : "default " + value,
                    option.help});
  }
  return fmt::format("{}: {}\n{}", kind.name, kind.help, format_table(rows, "<<<<<"));
}

Json describe_as_json(const target::Kind& kind) {
  Json options = Json::array();
  for (const target::Option& option : kind.options) {
    options.push_back(
        {{"name", option.name},
         {"flag", spelling(kind, option)},
         {"type", target::type_name(option.default_value)},
         {"default", std::visit([](const auto& value) { return Json(value); }, option.default_value)},
         {"choices", option.choices},
         {"help", option.help}});
  }
  return {{"name", kind.name}, {"help", kind.help}, {"options", std::move(options)}};
}

}  // namespace

std::vector<std::string> list_topics() {
  return {topic_of(Category::Target), topic_of(Category::Executor), topic_of(Category::Runtime), "operators",
          topic_of(Category::Pass)};
}

std::string list(const std::string& topic, bool as_json) {
  std::string text;
  Json json;
  for (const target::Kind& kind : target::registry()) {
    if (topic_of(kind.category) != topic) continue;
    text += describe_as_text(kind);
    json[topic].push_back(describe_as_json(kind));
  }
  if (topic == "operators") {
    text = kOperatorsPreface;
    for (const auto& [key, title, operators] : {std::tuple("onnx", "ONNX", import::onnx_operators()),
                                                std::tuple("tflite", "TFLite", import::tflite_operators())}) {
      text += describe_operators(title, operators);
      for (const auto& [name, limits] : operators) {
        json[topic][key].push_back(name);
        if (!limits.empty()) json["limits"][key][name] = limits;
      }
    }
  } else if (topic == topic_of(Category::Pass)) {
    text += fmt::format("for --print-ir-before and --print-ir-after, in order: {}\n",
                        fmt::join(pass_names(), ", "));
    json["names"] = pass_names();
  }
  return as_json ? package::to_text(json) : text;
}

std::string value_syntax(const target::Option& option) {
  if (option.choices.empty()) return std::string(target::type_name(option.default_value));
  return fmt::to_string(fmt::join(option.choices, "|"));
}

}  // namespace ingot::driver
