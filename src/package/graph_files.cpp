// A .params file has no padding of its own. Weights are aligned in it all the same: each is a vector with
// enough zeros at its end to align the next, and the name of the first is long enough to align that one.
#include "package/graph_files.h"

#include <nlohmann/json.hpp>

#include "executor/graph_form.h"
#include "ingot/abi.h"
#include "package/manifest.h"
#include "runtime/mapping.h"
#include "runtime/packed.h"

namespace ingot::package {
namespace {

using Json = nlohmann::ordered_json;
using executor::GraphEntry;
using executor::GraphNode;

constexpr size_t kListHeaderBytes = 32;
constexpr size_t kVectorHeaderBytes = 48;

size_t gap_after(size_t bytes) { return runtime::round_up(bytes, INGOT_ALIGNMENT) - bytes; }

template <class Value>
void append(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Lengthens the weights' entries, and returns them as tensors whose data is short of that.
std::vector<Array> align_weights(std::vector<GraphNode>& nodes) {
  size_t start = kListHeaderBytes + kVectorHeaderBytes;
  for (const GraphNode& node : nodes) start += node.weight ? sizeof(uint64_t) + node.name.size() : 0;
  std::vector<Array> tensors;
  for (GraphNode& node : nodes) {
    if (!node.weight) continue;
    if (tensors.empty()) node.name.append(gap_after(start), '_');
    GraphEntry& entry = node.outputs.front();
    const size_t bytes = node.weight->size() + gap_after(node.weight->size() + kVectorHeaderBytes);
    entry.shape = {static_cast<int64_t>(bytes) / ir::size_of(entry.dtype)};
    tensors.push_back({node.name, std::string(ir::name_of(entry.dtype)), entry.shape, *node.weight});
  }
  return tensors;
}

Json references_to(const std::vector<int>& nodes) {
  Json list = Json::array();
  for (const int node : nodes) list.push_back({node, 0, 0});
  return list;
}

Json describe(const GraphNode& node) {
  Json json = {{"op", node.function.empty() ? "null" : "tvm_op"},
               {"name", node.name},
               {"inputs", references_to(node.inputs)}};
  if (!node.function.empty()) {
    json["attrs"] = {{"func_name", node.function},
                     {"num_inputs", std::to_string(node.inputs.size())},
                     {"num_outputs", std::to_string(node.outputs.size())},
                     {"flatten_data", "0"}};
  }
  return json;
}

Json describe(const executor::GraphForm& form) {
  Json nodes = Json::array();
  std::vector<size_t> arguments;
  std::vector<size_t> first_entries = {0};
  std::vector<std::vector<int64_t>> shapes;
  std::vector<std::string_view> types;
  std::vector<int> storage_ids;
  for (const GraphNode& node : form.nodes) {
    if (node.function.empty()) arguments.push_back(nodes.size());
    nodes.push_back(describe(node));
    for (const GraphEntry& entry : node.outputs) {
      shapes.push_back(entry.shape);
      types.push_back(ir::name_of(entry.dtype));
      storage_ids.push_back(entry.storage_id);
    }
    first_entries.push_back(shapes.size());
  }
  const std::vector<int> devices(shapes.size(), runtime::kCpuDevice);
  return {{"nodes", std::move(nodes)},
          {"arg_nodes", arguments},
          {"heads", references_to(form.heads)},
          {"attrs",
           {{"dltype", Json::array({"list_str", types})},
            {"device_index", Json::array({"list_int", devices})},
            {"storage_id", Json::array({"list_int", storage_ids})},
            {"shape", Json::array({"list_shape", shapes})}}},
          {"node_row_ptr", first_entries}};
}

}  // namespace

GraphFiles to_files(executor::GraphForm& form) {
  std::vector<Bytes> parameters = parameters_file(align_weights(form.nodes));
  return {to_text(describe(form)), std::move(parameters)};
}

std::vector<Bytes> parameters_file(const std::vector<Array>& tensors) {
  std::string header;
  for (const uint64_t word : {runtime::kParametersMagic, uint64_t{0}, tensors.size()}) append(header, word);
  for (const Array& tensor : tensors) {
    append<uint64_t>(header, tensor.name.size());
    header += tensor.name;
  }
  append<uint64_t>(header, tensors.size());
  std::vector<Bytes> pieces = {Bytes::own(std::move(header))};
  for (const Array& tensor : tensors) {
    const runtime::DataType type = runtime::data_type(tensor.dtype);
    const size_t bytes = runtime::size_of(type, tensor.shape);
    std::string record;
    append(record, runtime::TensorRecord{.rank = static_cast<int32_t>(tensor.shape.size()), .type = type});
    for (const int64_t size : tensor.shape) append(record, size);
    append<uint64_t>(record, bytes);
    pieces.insert(pieces.end(), {Bytes::own(std::move(record)), tensor.data,
                                 Bytes::own(std::string(bytes - tensor.data.size(), '\0'))});
  }
  return pieces;
}

}  // namespace ingot::package
