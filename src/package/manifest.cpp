#include "package/manifest.h"

#include <nlohmann/json.hpp>

#include "runtime/format.h"

namespace ingot::package {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<runtime::TensorInfo>& tensors) {
  Json list = Json::array();
  for (const runtime::TensorInfo& tensor : tensors) {
    Json json = {
        {"name", tensor.name}, {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"bytes", tensor.bytes}};
    if (const auto& quantization = tensor.quantization) {
      json["quantization"] = {{"scales", quantization->scales},
                              {"zero_points", quantization->zero_points},
                              {"axis", quantization->axis}};
    }
    for (const runtime::OpenDimension& open : tensor.open_dimensions) {
      json["open_dimensions"].push_back(
          {{"axis", open.axis}, {"name", open.name}, {"min", open.min}, {"max", open.max}});
    }
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

Json to_json(const runtime::Manifest& manifest) {
  Json steps = Json::array();
  for (const runtime::StepInfo& step : manifest.steps) {
    steps.push_back({{"kernel", step.kernel}, {"layers", step.layers}, {"macs", step.macs}});
  }
  return {{"version", runtime::kFormatVersion},
          {"target", manifest.target},
          {"triple", manifest.triple},
          {"features", manifest.features},
          {"executor", manifest.executor},
          {"runtime", manifest.runtime},
          {"inputs", describe(manifest.inputs)},
          {"outputs", describe(manifest.outputs)},
          {"symbols", manifest.symbols},
          {"weight_bytes", manifest.weight_bytes},
          {"links_weights", manifest.links_weights},
          {"workspace_bytes", {{"cpu", manifest.workspace_bytes}}},
          {"scratch_bytes", manifest.scratch_bytes},
          {"state_bytes", manifest.state_bytes},
          {"slots", manifest.slots},
          {"steps", std::move(steps)},
          {"errors", manifest.errors}};
}

std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace ingot::package
