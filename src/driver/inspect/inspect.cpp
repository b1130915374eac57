#include "driver/inspect/inspect.h"

#include <nlohmann/json.hpp>

#include "driver/inspect/views.h"
#include "package/manifest.h"
#include "package/mlf/archive.h"
#include "package/package.h"
#include "runtime/tar_index.h"
#include "support/error.h"
#include "support/json.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

struct Stored {
  runtime::Manifest manifest;
  std::string plan;
};

Stored read_package(const fs::path& path, const std::string& module_name) {
  const Bytes contents = map_file(path);
  refuse_placeholder(path, contents);
  if (package::mlf::is_archive(contents)) {
    auto module = package::mlf::find_module(package::mlf::read_archive(path), module_name);
    return {std::move(module.manifest), std::move(module.plan)};
  }
  try {
    Stored stored{runtime::Package(path).manifest()};
    const auto members = runtime::index_tar(contents.view());
    if (const auto plan = members.find(package::kPlanMember); plan != members.end())
      stored.plan = as_text({nullptr, plan->second});
    return stored;
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
}

Inspection describe(const Stored& stored, const fs::path& path) {
  try {
    Json description = {{"name", path.filename().string()}};
    description.update(package::to_json(stored.manifest));
    description.update(parse_json(stored.plan.empty() ? "{}" : stored.plan, "the plan in " + path.string()));
    return {description_as_text(stored.manifest, description), package::to_text(description),
            description_as_html(description)};
  } catch (const Json::exception&) {
    refuse("the plan in {} is missing or damaged; make the package again with `ingot compile`",
           path.string());
  }
}

}  // namespace

bool is_compiled(const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".so" || suffix == ".a" || suffix == ".o") {
    refuse("{} is a library, which holds no plan; inspect its model, with the same flags", path.string());
  }
  try {
    return suffix == ".tar" || !runtime::index_tar(map_file(path).view()).empty();
  } catch (const runtime::Error&) {
    return false;
  }
}

Inspection inspect_package(const fs::path& path, const std::string& module_name) {
  return describe(read_package(path, module_name), path);
}

Inspection inspect_model(CompileRequest request, Progress& progress) {
  const TemporaryFolder folder;
  request.output = folder.path() / "module.tar";
  compile(request, progress);
  return describe(read_package(request.output, ""), request.model.path);
}

}  // namespace ingot::driver
