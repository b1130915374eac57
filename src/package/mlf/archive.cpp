#include "package/mlf/archive.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "package/manifest.h"
#include "runtime/format.h"
#include "runtime/packed.h"
#include "runtime/tar_index.h"
#include "support/archive.h"
#include "support/c_text.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::package::mlf {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 7;
constexpr int kSourceCount = 3;
constexpr const char* kMetadata = "metadata.json";

std::string plan_path(const std::string& module) { return "src/" + module + ".plan.json"; }
std::string header_path(const std::string& module) { return "codegen/host/include/tvmgen_" + module + ".h"; }
std::string source_path(const std::string& module, int number) {
  return fmt::format("codegen/host/src/{}_lib{}.c", module, number);
}
std::string object_path(const std::string& module, size_t number) {
  return fmt::format("codegen/host/lib/{}_lib{}.o", module, number);
}
std::string manifest_path(const std::string& module, bool is_graph) {
  return fmt::format("executor-config/{}/{}.json", is_graph ? "graph" : "aot", module);
}
std::string graph_path(const std::string& module) { return "executor-config/graph/" + module + ".graph"; }
std::string parameters_path(const std::string& module) { return "parameters/" + module + ".params"; }

// The graph's weights, or each constant pool that is not linked in.
std::string parameters_of(const Module& module) {
  std::vector<Array> pools;
  const Names names = names_of(module);
  for (size_t i = 0; const std::string& name : names.pools) {
    const Pool& pool = module.pools[i++];
    if (pool.is_constant && !module.manifest.links_weights)
      pools.push_back({name, "uint8", {pool.bytes}, Bytes::own(bytes_of(pool))});
  }
  std::string bytes;
  for (const Bytes& piece : module.graph_files ? module.graph_files->parameters : parameters_file(pools))
    bytes += as_text(piece);
  return bytes;
}

// The model may have had another executor or target before.
void remove(const std::string& module, Files& archive) {
  for (const std::string& path :
       {header_path(module), manifest_path(module, false), manifest_path(module, true), graph_path(module)})
    archive.erase(path);
  for (int number = 0; number < kSourceCount; ++number) archive.erase(source_path(module, number));
  for (size_t number = 0; archive.contains(object_path(module, number)); ++number)
    archive.erase(object_path(module, number));
}

const std::string& member(const Files& archive, const std::string& path) {
  const auto found = archive.find(path);
  if (found == archive.end())
    refuse("the archive has no {}; make it again with `ingot compile --target c`", path);
  return found->second;
}

StoredModule read_module(const Files& archive, const std::string& name, const Json& memory) {
  const bool is_graph = archive.contains(graph_path(name));
  StoredModule module{.name = name,
                      .manifest = runtime::parse_manifest(member(archive, manifest_path(name, is_graph))),
                      .has_ports_in_pools = memory.at("io_in_workspace")};
  const auto take = [&](const std::string& path) {
    module.sources[std::filesystem::path(path).filename()] = member(archive, path);
  };
  const std::string& parameters = member(archive, parameters_path(name));
  if (is_graph) module.graph = {member(archive, graph_path(name)), {Bytes::own(parameters)}};
  while (archive.contains(object_path(name, module.objects.size()))) {
    module.objects.push_back(archive.at(object_path(name, module.objects.size())));
  }
  if (!module.objects.empty()) return module;
  for (int number = 0; number < kSourceCount; ++number) take(source_path(name, number));
  if (is_graph) return module;
  take(header_path(name));
  for (const auto& [pool, data] : runtime::index_parameters(std::as_bytes(std::span(parameters)))) {
    module.sources["tvmgen_" + name + ".h"] +=
        define_pool_data(name, c_sanitized(pool), as_text({nullptr, data}));
  }
  for (const Json& pool : memory.at("pools")) {
    module.pools.push_back({c_sanitized(pool.at("c_name").get<std::string>()), pool.at("kind") == "constant",
                            pool.at("size_bytes"), pool.at("alignment")});
  }
  if (archive.contains(plan_path(name))) module.plan = archive.at(plan_path(name));
  return module;
}

}  // namespace

bool is_archive(const Bytes& contents) {
  try {
    return runtime::index_tar(contents.view()).contains(kMetadata);
  } catch (const runtime::Error&) {
    return false;
  }
}

Files read_archive(const std::filesystem::path& path) {
  const Bytes contents = map_file(path);
  if (!is_archive(contents)) refuse("{} is not a Model Library Format archive", path.string());
  Files archive;
  for (const auto& [name, data] : runtime::index_tar(contents.view()))
    archive[name] = as_text({nullptr, data});
  const Json metadata = Json::parse(archive[kMetadata], nullptr, /*allow_exceptions=*/false);
  if (!metadata.is_object() || metadata.value("version", Json()) != kVersion ||
      !metadata.value("modules", Json()).is_object()) {
    refuse("the {} in {} is damaged, or is not of version {}", kMetadata, path.string(), kVersion);
  }
  return archive;
}

void add(const Module& module, Files& archive) {
  for (const auto& [path, contents] : archive) {
    constexpr size_t kCutOff = 98;  // a longer path has been read as this much of it
    if (path.size() >= kCutOff ||
        std::ranges::any_of(path, [](char letter) { return letter < ' ' || letter > '~'; })) {
      refuse("ingot cannot copy the archive's file '{}'; append to the archive as ingot wrote it", path);
    }
  }
  Json description = archive.empty() ? Json{{"version", kVersion}} : Json::parse(archive.at(kMetadata));
  description["modules"][module.name] = metadata(module);
  for (const auto& [name, other] : description["modules"].items()) {
    if (name != module.name && module.is_system_lib && other.contains("system_lib") &&
        other["system_lib"] == true) {
      refuse("only one model in a firmware can be the system-lib, and '{}' is", name);
    }
  }
  archive[kMetadata] = to_text(description);
  remove(module.name, archive);
  const bool is_graph = module.graph_files.has_value();
  if (module.graph_files) archive[graph_path(module.name)] = module.graph_files->json;
  for (size_t number = 0; number < module.objects.size(); ++number)
    archive[object_path(module.name, number)] = module.objects[number];
  if (module.objects.empty()) {
    if (!is_graph) archive[header_path(module.name)] = header(module);
    for (int number = 0; std::string & text : sources(module))
      archive[source_path(module.name, number++)] = std::move(text);
  }
  archive[manifest_path(module.name, is_graph)] = to_text(to_json(module.manifest));
  archive[parameters_path(module.name)] = parameters_of(module);
  archive["src/" + module.name + ".relay"] = module.graph;
  archive[plan_path(module.name)] = module.plan;
  if (!is_graph) archive.merge(crt_files());
}

void write(const Files& archive, OutputFile& file) {
  ArchiveWriter writer(file, ArchiveWriter::Format::Tar);
  for (const auto& [name, text] : archive)
    writer.add("./" + name, {Bytes(nullptr, std::as_bytes(std::span(text)))});
  writer.finish();
}

StoredModule find_module(const Files& archive, const std::string& name) {
  const Json modules = Json::parse(archive.at(kMetadata)).at("modules");
  std::vector<std::string> known;
  for (const auto& entry : modules.items()) known.push_back(entry.key());
  if (name.empty() && known.size() != 1) {
    refuse("the archive holds the models {}; choose one with --module-name", fmt::join(known, ", "));
  }
  const std::string chosen = module_name(name.empty() ? known[0] : name);
  if (!modules.contains(chosen))
    refuse("the archive has no model '{}'; {}", chosen, suggestion(chosen, known));
  try {
    return read_module(archive, chosen, modules[chosen].at("memory"));
  } catch (const Json::exception&) {
    refuse("the archive was not made by ingot, or is damaged; make it again with `ingot compile --target c`");
  }
}

}  // namespace ingot::package::mlf
