#include "driver/inspect/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "driver/table.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

std::string quantization_text(const runtime::TensorInfo& tensor) {
  const auto& quantization = tensor.quantization;
  if (!quantization || quantization->scales.empty() || quantization->zero_points.empty()) return "";
  if (quantization->scales.size() > 1)
    return fmt::format("{} scales along axis {}", quantization->scales.size(), quantization->axis);
  return fmt::format("scale {}, zero point {}", quantization->scales[0], quantization->zero_points[0]);
}

std::string bounds_text(const runtime::TensorInfo& tensor) {
  Names bounds;
  for (const runtime::OpenDimension& open : tensor.open_dimensions) {
    if (open.max < runtime::kUnbounded) bounds.push_back(fmt::format("{} <= {}", open.name, open.max));
  }
  return fmt::to_string(fmt::join(bounds, ", "));
}

std::string ports_table(const runtime::Manifest& manifest) {
  std::vector<Row> rows;
  const auto add = [&](const char* role, const std::vector<runtime::TensorInfo>& tensors) {
    for (const runtime::TensorInfo& tensor : tensors) {
      rows.push_back({role, tensor.name, tensor.dtype, tensor.shape_text(), bounds_text(tensor),
                      quantization_text(tensor)});
    }
  };
  add("Input", manifest.inputs);
  add("Output", manifest.outputs);
  return format_table(rows, "<<<<<<");
}

std::string memory_table(const runtime::Manifest& manifest, const Json& description) {
  std::vector<Row> rows = {{"Memory", "Bytes"}, {"weights", fmt::to_string(manifest.weight_bytes)}};
  const int64_t live_bytes = description.at("live_bytes");
  if (manifest.executor == "vm") {
    rows.push_back({"workspace", "-", fmt::format("{} blocks, sized in each run", manifest.slots)});
  } else {
    rows.push_back({"workspace", fmt::to_string(manifest.workspace_bytes),
                    live_bytes > 0 ? fmt::format("at most {} are in use at once", live_bytes) : ""});
  }
  if (manifest.state_bytes > 0)
    rows.push_back({"state", fmt::to_string(manifest.state_bytes), "kept between runs"});
  rows.push_back({"scratch", fmt::to_string(manifest.scratch_bytes), "for each thread"});
  for (const Json& pool : description.at("pools")) {
    const std::string name = pool.at("name");
    if (name.empty() || name == "weights" || name == "workspace") continue;
    rows.push_back({"pool " + name, pool.at("bytes").dump(), pool.at("kind")});
  }
  return format_table(rows, "<><");
}

/// A step may do the work of dozens of layers.
std::string layers_text(const Json& step) {
  const Names layers = step.at("layers");
  const Names regions = step.at("regions");
  const std::string place = regions.empty() ? "" : fmt::format("[{}] ", regions.back());
  if (layers.size() <= 2) return place + fmt::to_string(fmt::join(layers, ", "));
  return place + fmt::format("{}, {} more, {}", layers.front(), layers.size() - 2, layers.back());
}

std::string steps_table(const Json& description) {
  std::vector<Row> rows = {{"Step", "Kernel", "Result", "MACs", "Weights", "Activations", "Layers"}};
  std::set<std::string> kernels;
  double macs = 0;
  for (const Json& step : description.at("steps")) {
    const Json& result = step.at("result");
    rows.push_back({fmt::to_string(rows.size() - 1), step.at("kernel"),
                    result.at("dtype").get<std::string>() + result.at("shape").get<std::string>(),
                    step.at("macs").dump(), step.at("weight_bytes").dump(),
                    step.at("activation_bytes").dump(), layers_text(step)});
    kernels.insert(step.at("kernel").get<std::string>());
    macs += step.at("macs").get<double>();
  }
  return format_table(rows, "><<>>><") +
         fmt::format("{} steps, {} kernels, {:.0f} MACs. Weights and activations are in bytes.\n{}",
                     rows.size() - 1, kernels.size(), macs,
                     description.at("has_estimates")
                         ? "Costs take each open dimension to be 64, or its bound if that is less.\n"
                         : "");
}

}  // namespace

std::string description_as_text(const runtime::Manifest& manifest, const Json& description) {
  const std::string summary = format_table(
      {{"Target", manifest.target}, {"Executor", manifest.executor}, {"Runtime", manifest.runtime}}, "<<");
  return fmt::format("{}\n{}\n{}\n{}", summary, ports_table(manifest), memory_table(manifest, description),
                     steps_table(description));
}

std::string description_as_html(const Json& description) {
  // Without a '<', no name can end the element that holds the data. The script shows names only as text.
  std::string data;
  for (const char letter : description.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace)) {
    data += letter == '<' ? "\\u003c" : std::string(1, letter);
  }
  const Files files = inspect_page_files();
  const std::string script =
      files.at("common.js") + files.at("memory.js") + files.at("graph.js") + files.at("page.js");
  return fmt::format(fmt::runtime(files.at("page.html")), fmt::arg("style", files.at("page.css")),
                     fmt::arg("data", data), fmt::arg("script", script));
}

}  // namespace ingot::driver
