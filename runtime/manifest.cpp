#include <functional>

#include "runtime/format.h"
#include "runtime/json.h"

namespace ingot::runtime {
namespace {

template <class Read>
auto list_of(const Json& json, Read read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, const Json&>>> result;
  for (const Json& item : json.array()) result.push_back(std::invoke(read, item));
  return result;
}

int64_t read_size(const Json& json) {
  constexpr int64_t kLimit = int64_t{1} << 48;  // sums of sizes cannot overflow
  const int64_t size = json.integer();
  if (size < 0 || size > kLimit) throw Error(std::to_string(size) + " is not a size");
  return size;
}

int64_t read_open_size(const Json& json) { return json.integer() == kOpen ? kOpen : read_size(json); }

OpenDimension read_open_dimension(const Json& json) {
  return {static_cast<int>(read_size(json["axis"])), json["name"].string(), read_size(json["min"]),
          read_size(json["max"])};
}

Quantization read_quantization(const Json& json) {
  return {
      .scales = list_of(json["scales"], [](const Json& scale) { return static_cast<float>(scale.number()); }),
      .zero_points = list_of(json["zero_points"], &Json::integer),
      .axis = static_cast<int>(json["axis"].integer())};
}

TensorInfo read_tensor(const Json& json) {
  TensorInfo tensor{.name = json["name"].string(),
                    .dtype = json["dtype"].string(),
                    .shape = list_of(json["shape"], read_open_size),
                    .bytes = read_open_size(json["bytes"])};
  if (json.contains("quantization")) tensor.quantization = read_quantization(json["quantization"]);
  if (json.contains("open_dimensions")) {
    tensor.open_dimensions = list_of(json["open_dimensions"], read_open_dimension);
  }
  for (const OpenDimension& dimension : tensor.open_dimensions) {
    if (static_cast<size_t>(dimension.axis) >= tensor.shape.size()) {
      throw Error("'" + tensor.name + "' has no axis " + std::to_string(dimension.axis));
    }
  }
  return tensor;
}

StepInfo read_step(const Json& json) {
  StepInfo step;
  step.kernel = json["kernel"].string();
  step.layers = list_of(json["layers"], &Json::string);
  step.macs = json["macs"].integer();
  return step;
}

}  // namespace

Manifest parse_manifest(std::string_view text) {
  const Json json = Json::parse(text);
  if (const int64_t version = json["version"].integer(); version != kFormatVersion) {
    throw Error("it has format version " + std::to_string(version) + ", and this runtime reads version " +
                std::to_string(kFormatVersion));
  }
  Manifest manifest;
  manifest.target = json["target"].string();
  manifest.triple = json["triple"].string();
  manifest.features = list_of(json["features"], &Json::string);
  manifest.executor = json["executor"].string();
  manifest.runtime = json["runtime"].string();
  manifest.inputs = list_of(json["inputs"], read_tensor);
  manifest.outputs = list_of(json["outputs"], read_tensor);
  manifest.symbols = list_of(json["symbols"], &Json::string);
  manifest.weight_bytes = read_size(json["weight_bytes"]);
  manifest.links_weights = json.contains("links_weights") && json["links_weights"].is_true();
  manifest.workspace_bytes = read_size(json["workspace_bytes"]["cpu"]);
  manifest.scratch_bytes = read_size(json["scratch_bytes"]);
  manifest.state_bytes = read_size(json["state_bytes"]);
  manifest.slots = read_size(json["slots"]);
  manifest.steps = list_of(json["steps"], read_step);
  manifest.errors = list_of(json["errors"], &Json::string);
  return manifest;
}

}  // namespace ingot::runtime
