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
    text = fmt::format("ONNX:\n  {}\nTFLite:\n  {}\n", fmt::join(import::onnx_operators(), "\n  "),
                       fmt::join(import::tflite_operators(), "\n  "));
    json[topic]["onnx"] = import::onnx_operators();
    json[topic]["tflite"] = import::tflite_operators();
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
