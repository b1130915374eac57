#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "package/mlf/module.h"
#include "support/archive.h"

namespace ingot::package::mlf {
namespace {

using Json = nlohmann::json;

constexpr int kCpuDevice = 1;

std::string name_of(const Pool& pool) {
  if (!pool.name.empty()) return pool.name;
  return pool.is_constant ? "global_const_workspace" : "global_workspace";
}

Json describe(const runtime::TensorInfo& tensor, size_t index, const std::string& member) {
  Json json = {{"dtype", tensor.dtype}, {"size", tensor.bytes}, {"shape", tensor.shape},
               {"index", index},        {"name", tensor.name},  {"c_name", member}};
  if (const auto& quantization = tensor.quantization) {
    json["quantization"] = {{"scales", quantization->scales},
                            {"zero_points", quantization->zero_points},
                            {"axis", quantization->axis}};
  }
  return json;
}

Json describe_main(const Module& module, const Names& names) {
  const runtime::Manifest& manifest = module.manifest;
  Json inputs = Json::object();
  Json outputs = Json::object();
  int64_t io_bytes = 0;
  for (size_t i = 0; i < manifest.inputs.size(); ++i) {
    inputs[manifest.inputs[i].name] = describe(manifest.inputs[i], i, names.inputs[i]);
    io_bytes += manifest.inputs[i].bytes;
  }
  for (size_t i = 0; i < manifest.outputs.size(); ++i) {
    outputs[names.outputs[i]] = describe(manifest.outputs[i], i, names.outputs[i]);
    io_bytes += manifest.outputs[i].bytes;
  }
  return {{"device", kCpuDevice},
          {"workspace_size_bytes", manifest.workspace_bytes},
          {"constants_size_bytes", manifest.weight_bytes},
          {"io_size_bytes", io_bytes},
          {"state_size_bytes", manifest.state_bytes},
          {"inputs", inputs},
          {"outputs", outputs}};
}

Json describe_kernels(const Module& module) {
  Json list = Json::array();
  for (const KernelSizes& kernel : module.kernels) {
    const Json sizes = {{"device", kCpuDevice},
                        {"workspace_size_bytes", kernel.workspace_bytes},
                        {"io_size_bytes", kernel.io_bytes},
                        {"constants_size_bytes", kernel.constant_bytes}};
    list.push_back(
        {{"function_name", prefix_of(module.name) + kernel.name}, {"workspace", Json::array({sizes})}});
  }
  return list;
}

Json describe_pools(const Module& module, const Names& names) {
  Json list = Json::array();
  for (size_t i = 0; i < module.pools.size(); ++i) {
    const Pool& pool = module.pools[i];
    list.push_back({{"name", name_of(pool)},
                    {"c_name", names.pools[i]},
                    {"kind", pool.is_constant ? "constant" : "workspace"},
                    {"size_bytes", pool.bytes},
                    {"alignment", pool.alignment}});
  }
  return list;
}

Json describe_storage(const Module& module) {
  Json list = Json::array();
  for (const Storage& storage : module.storage) {
    Json json = {{"storage_id", list.size()},
                 {"size_bytes", storage.bytes},
                 {"first_step", storage.first},
                 {"last_step", storage.last},
                 {"tensors", storage.tensors}};
    if (storage.input) json["input_binding"] = *storage.input;
    if (const auto& place = storage.place)
      json.update({{"pool", name_of(module.pools[place->pool])}, {"offset", place->offset}});
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

Json metadata(const Module& module) {
  const Names names = names_of(module);
  const Json runtime = {{"short_name", "tvm_standalone_crt"},
                        {"url", "./runtime"},
                        {"url_type", "mlf_path"},
                        {"version_spec", "0.18.0"}};
  const Json functions = {{"main", Json::array({describe_main(module, names)})},
                          {"operator_functions", describe_kernels(module)}};
  return {{"model_name", module.name},
          {"export_datetime", fmt::format("{:%Y-%m-%d %H:%M:%S}Z", fmt::gmtime(source_date()))},
          {"style", "full-model"},
          {"executors", Json::array({module.manifest.executor})},
          {"target", Json::array({module.manifest.target})},
          {"external_dependencies", module.graph_files ? Json::array() : Json::array({runtime})},
          {"system_lib", module.is_system_lib},
          {"memory",
           {{"functions", functions},
            {"pools", describe_pools(module, names)},
            {"sids", describe_storage(module)},
            {"io_in_workspace", !module.ports.empty()},
            {"live_bytes", module.live_bytes}}}};
}

}  // namespace ingot::package::mlf
