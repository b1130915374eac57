#include "driver/link_module.h"

#include "driver/tools.h"
#include "emit/native/native.h"
#include "runtime/cpu.h"
#include "support/error.h"
#include "support/process.h"

namespace ingot::driver {
namespace {

Bytes build_library(const Files& sources) {
  const TemporaryFolder folder;
  folder.write(sources);
  std::vector<std::string> arguments = {"-std=c99", "-O2", "-shared", "-fPIC", "-o", "library.so"};
  for (const auto& [name, text] : sources) arguments.push_back(name);
  const std::vector<std::string> command = host_compiler(arguments);
  const std::string failure = run_program(command, folder.path()).failure;
  if (!failure.empty()) refuse("{} could not build it: {}", command[0], failure);
  return map_file(folder.path() / "library.so");
}

}  // namespace

bool needs_linking(const package::mlf::StoredModule& module) {
  return module.graph || !module.objects.empty();
}

void link_module(const package::mlf::StoredModule& module, const std::filesystem::path& path) {
  package::Contents contents{.manifest = module.manifest, .graph = module.graph};
  if (module.objects.empty()) {
    contents.library = build_library(module.sources);
    contents.manifest.triple = runtime::kArchitecture;
    contents.manifest.features.clear();
  } else {
    contents.library = emit::link_library(module.objects);
  }
  OutputFile file(path);
  package::write(contents, file);
  file.commit();
}

}  // namespace ingot::driver
