#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "driver/table.h"
#include "driver/verify/verify.h"
#include "package/manifest.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;

std::string error_text(const Comparison& comparison) {
  return comparison.error == 0 ? "exact" : fmt::format("{:.2g}", comparison.error);
}

std::string shape_text(const std::vector<int64_t>& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Json describe(const TensorCheck& check) {
  return {{"layer", check.layer}, {"tensor", check.tensor},          {"dtype", check.dtype},
          {"shape", check.shape}, {"error", check.comparison.error}, {"agrees", check.comparison.agrees()}};
}

Json describe(const std::vector<TensorCheck>& checks) {
  Json list = Json::array();
  for (const TensorCheck& check : checks) list.push_back(describe(check));
  return list;
}

}  // namespace

std::string to_text(const Verdict& verdict) {
  std::vector<Row> rows = {{"", "Shape", "Error", "", "Name"}};
  for (const auto& [name, shape] : verdict.input_shapes)
    rows.push_back({"Input", shape_text(shape), "", "", name});
  const auto add = [&](const std::string& role, const std::string& name, const TensorCheck& check) {
    rows.push_back({role, shape_text(check.shape), error_text(check.comparison),
                    check.comparison.agrees() ? "" : "differs", name});
  };
  for (const TensorCheck& output : verdict.outputs) add("Output", output.tensor, output);
  const auto error_of = [](const TensorCheck& check) {
    return std::pair(!check.comparison.agrees(), check.comparison.error);
  };
  const auto worst = std::ranges::max_element(verdict.layers, {}, error_of);
  if (worst != verdict.layers.end() && worst->comparison.error > 0) add("Worst layer", worst->layer, *worst);
  std::string table = format_table(rows, "<<<<<");
  if (verdict.first_difference) return table;
  return fmt::format(
      "{}The outputs and all {} layers agree with the reference: integers exactly, and floats within {} of "
      "each tensor's largest magnitude.\n",
      table, verdict.layers.size(), verdict.tolerance);
}

std::string to_json(const Verdict& verdict) {
  Json json = {{"agrees", !verdict.first_difference},
               {"tolerance", verdict.tolerance},
               {"first_difference", nullptr},
               {"inputs", Json::array()}};
  if (const auto& difference = verdict.first_difference) {
    json["first_difference"] = describe(*difference);
    json["first_difference"].update(
        {{"detail", difference->comparison.detail}, {"needs_earlier_layers", verdict.needs_earlier_layers}});
  }
  for (const auto& [name, shape] : verdict.input_shapes)
    json["inputs"].push_back({{"name", name}, {"shape", shape}});
  json["outputs"] = describe(verdict.outputs);
  json["layers"] = describe(verdict.layers);
  return package::to_text(json);
}

std::string explain_difference(const TensorCheck& difference, bool needs_earlier_layers) {
  const Comparison& comparison = difference.comparison;
  return fmt::format(
      "the first layer that differs is '{}', in its result '{}': {} (error {}, tolerance {}).\n{}",
      difference.layer, difference.tensor, comparison.detail, error_text(comparison), comparison.tolerance,
      needs_earlier_layers ? "Each layer agrees on its own, so this is rounding that has grown, or a fault "
                             "in fusion, which --disabled-pass fuse would avoid."
                           : "It differs on its own. If the error is more than rounding, please report it, "
                             "with the model and the command.");
}

}  // namespace ingot::driver
