#include "driver/externs.h"

#include <algorithm>

#include "driver/back_end_libraries.h"
#include "driver/library.h"
#include "driver/table.h"
#include "emit/native/link.h"
#include "ingot/offload.h"
#include "passes/analysis.h"
#include "runtime/cpu.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

constexpr std::string_view kOwnKernels = "generic";  // tvmc's word

void require_own_runtime(const target::Configuration& configuration, std::string_view need) {
  if (configuration.executor.kind().name == "graph")
    refuse("the graph executor cannot carry {}; use --executor aot or vm", need);
  if (configuration.uses_crt()) refuse("the runtime crt cannot carry {}; use --runtime cpp", need);
  if (configuration.runtime.get<bool>("system-lib")) refuse("system-lib cannot carry {}; leave it out", need);
}

void check_back_end(const CompileRequest& request, const std::string& name) {
  const target::Configuration& configuration = request.options.configuration;
  require_own_runtime(configuration, "the target " + name);
  if (is_library(request.output)) {
    refuse("a {} file depends on nothing, so it cannot carry the target {}; write a .tar package",
           request.output.extension().string(), name);
  }
  if (const std::string& triple = configuration.target.triple;
      !triple.starts_with(runtime::kArchitecture) || triple.ends_with("android")) {
    refuse("the target {} cannot be cross-compiled for {}; compile on such a machine, or leave it out", name,
           triple);
  }
  library_of_back_end(name);
}

/// The user's shared libraries, and one more that is linked from all of the objects.
std::vector<package::ExternLibrary> users_libraries(const CompileRequest& request) {
  const std::string remedy = "install what that depends on";
  std::vector<package::ExternLibrary> libraries;
  std::vector<Bytes> objects;
  std::vector<std::string> object_names;
  for (const std::filesystem::path path : request.custom_libraries) {
    const Bytes contents = map_file(path);
    const std::string& triple = request.options.configuration.target.triple;
    const std::optional<emit::ElfKind> kind = emit::kind_of_elf(contents, triple);
    if (!kind) refuse("{} is not a shared library or an object file for {}", path.string(), triple);
    if (*kind == emit::ElfKind::Shared) {
      libraries.push_back({path.filename(), remedy, contents});
    } else {
      objects.push_back(contents);
      object_names.push_back(path.filename());
    }
  }
  if (!objects.empty())
    libraries.push_back({fmt::to_string(fmt::join(object_names, ", ")), remedy, emit::link_users(objects)});
  return libraries;
}

/// The back end that runs a step, and the pattern or function that it runs it as.
Row placement_of(const std::string& kernel, std::vector<std::string> back_ends) {
  back_ends.emplace_back("custom");
  for (const std::string& name : back_ends) {
    if (kernel.starts_with(name + "_"))
      return {name, kernel.substr(0, kernel.rfind('_')).substr(name.size() + 1)};
  }
  return {};
}

}  // namespace

void check_externs(const CompileRequest& request) {
  const target::Configuration& configuration = request.options.configuration;
  for (const std::string& name : configuration.back_ends) check_back_end(request, name);
  if (!request.custom_libraries.empty() && (configuration.target.is_c || is_library(request.output))) {
    refuse(
        "only a native .tar package carries a --custom-op-library; leave it out, and link the functions "
        "into your program");
  }
  if (request.model.custom_operators.empty() || configuration.target.is_c) return;
  require_own_runtime(configuration, "a custom operator in native code");
  if (lower_case(request.output.extension().string()) == ".so") {
    refuse(
        "a .so file depends on nothing, so it cannot carry a custom operator; write a .a or .o file, or a "
        ".tar package");
  }
}

std::vector<package::ExternLibrary> libraries_for(const std::vector<std::string>& functions,
                                                  const CompileRequest& request) {
  std::vector<package::ExternLibrary> libraries;
  std::ranges::transform(request.options.configuration.back_ends, std::back_inserter(libraries),
                         library_of_back_end);
  std::ranges::move(users_libraries(request), std::back_inserter(libraries));
  for (const std::string& function : functions) {
    const auto library = std::ranges::find_if(libraries, [&](const package::ExternLibrary& candidate) {
      return emit::exports_function(candidate.image, function);
    });
    if (library == libraries.end()) {
      refuse(
          "no library exports the function {}; name a shared library or an object file that does, with "
          "--custom-op-library, and in C++ declare it extern \"C\"",
          function);
    }
    library->functions.push_back(function);
  }
  std::erase_if(libraries, [](const package::ExternLibrary& library) { return library.functions.empty(); });
  return libraries;
}

std::string extern_glue(const std::vector<std::string>& functions) {
  std::string text;
  for (const std::string& name : functions) {
    text += fmt::format("declare i32 @{0}(ptr, ptr, ptr)\n@{1}{0} = protected global ptr @{0}\n", name,
                        INGOT_EXTERN_PREFIX);
  }
  return text;
}

OffloadReport::OffloadReport(const ir::Graph& imported) {
  const std::vector<bool> constant = passes::find_constants(imported);
  std::vector<ir::TensorId> order = imported.order();
  std::ranges::sort(order);  // as the model has them
  std::set<std::string> seen;
  for (const ir::TensorId id : order) {
    if (constant[id]) continue;
    for (const std::string& layer : imported[id].layers) {
      if (seen.insert(layer).second) layers_.push_back(layer);
      if (imported[id].kind == ir::NodeKind::Contract || imported[id].body) products_.insert(layer);
    }
  }
}

std::string OffloadReport::text(const runtime::Manifest& manifest,
                                const std::vector<std::string>& back_ends) const {
  std::map<std::string, Row> placed;
  std::set<std::string> own;
  for (const runtime::StepInfo& step : manifest.steps) {
    const Row placement = placement_of(step.kernel, back_ends);
    if (placement.empty()) own.insert(step.layers.begin(), step.layers.end());
    for (const std::string& layer : placement.empty() ? Row() : step.layers) placed[layer] = placement;
  }
  std::map<std::string, int> counts = {{std::string(kOwnKernels), 0}};
  for (const std::string& name : back_ends) counts[name] = 0;
  std::vector<Row> rows;
  for (const std::string& layer : layers_) {
    // Where ingot finishes an epilogue, the layers that fused into the product count as its own.
    const bool has_left = placed.contains(layer) && (products_.contains(layer) || !own.contains(layer));
    const Row placement = has_left ? placed.at(layer) : Row{std::string(kOwnKernels), ""};
    ++counts[placement.front()];
    rows.push_back({placement.front(), placement.back(), "<- " + printable(layer)});
  }
  std::string text =
      fmt::format("Total number of operators and distribution by targets\nTotal: {}\n", layers_.size());
  for (const auto& [name, count] : counts) text += fmt::format("{}: {}\n", name, count);
  return rows.empty() ? text : text + "\n" + format_table(rows, "<<<");
}

}  // namespace ingot::driver
