#include "driver/back_end.h"

#include "driver/firmware.h"
#include "driver/inspect/plan.h"
#include "emit/native/native.h"
#include "executor/graph_form.h"
#include "ir/extern.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

namespace mlf = package::mlf;

emit::Exports exports_of(const package::Contents& contents, const std::optional<executor::GraphForm>& form,
                         const CompileOptions& options) {
  constexpr int64_t kMostStackBytes = 1 << 20;
  const target::Configuration& configuration = options.configuration;
  const runtime::Manifest& manifest = contents.manifest;
  emit::Exports exports{.errors = manifest.errors, .scratch_bytes = manifest.scratch_bytes};
  if (manifest.links_weights) {
    exports.weights =
        Bytes::own(mlf::bytes_of({.bytes = manifest.weight_bytes, .weights = contents.weights}));
  }
  if (!form && !configuration.uses_crt()) return exports;
  if (manifest.scratch_bytes > kMostStackBytes) {
    refuse(
        "a kernel needs {} bytes of scratch, too much for the stack of a packed function; use --executor aot "
        "with --runtime cpp",
        manifest.scratch_bytes);
  }
  if (configuration.runtime.get<bool>("system-lib")) {
    exports.system_lib = configuration.uses_crt() ? emit::SystemLib::Crt : emit::SystemLib::Cpp;
  }
  if (form) {
    exports.steps = form->steps;
  } else {
    exports.packed_entry = mlf::prefix_of(options.module_name) + "run";
    exports.workspace_bytes = manifest.workspace_bytes;
    exports.state_bytes = manifest.state_bytes;
    exports.reset = mlf::prefix_of(options.module_name) + "reset";
  }
  return exports;
}

}  // namespace

void emit_code(const ir::Graph& graph, const executor::HostProgram& host, const memory::Memories& memories,
               const CompileOptions& options, Build& built, Progress& progress) {
  const target::Configuration& configuration = options.configuration;
  const auto wanted = [&](const char* format) { return options.dump_formats.contains(format); };
  package::Contents& contents = built.contents;
  runtime::Manifest& manifest = contents.manifest;
  manifest.links_weights = manifest.executor != "vm" && configuration.executor.get<bool>("link-params");
  built.functions = ir::functions_called_by(host.program.kernels);
  std::optional<executor::GraphForm> form;
  if (manifest.executor == "graph") {
    form = executor::to_graph_form(graph, host, mlf::prefix_of(options.module_name), manifest.links_weights);
    contents.graph = package::to_files(*form);
    manifest.workspace_bytes = form->workspace_bytes;
  }
  contents.plan = describe_plan(graph, host, memories, form ? form->storage_ids : host.slots);
  if (configuration.writes_mlf()) {
    if (configuration.target.is_c) progress.stage("writing C");
    built.module = make_module(options.module_name, graph, host, form, memories, configuration);
    built.module->plan = contents.plan;
    built.module->graph_files = contents.graph;
    if (wanted("c")) built.dumps["c"] = built.module->kernel_source;
  }
  if (configuration.target.is_c) return;

  emit::NativeCode code =
      emit::compile_native(host.program, configuration.target, {wanted("ll"), wanted("asm")}, progress,
                           exports_of(contents, form, options));
  if (wanted("ll")) built.dumps["ll"] = std::move(code.llvm);
  if (wanted("asm")) built.dumps["asm"] = std::move(code.assembly);
  if (built.module) {
    built.module->objects = std::move(code.objects);
  } else {
    contents.library = emit::link_library(code.objects);
    built.objects = std::move(code.objects);
  }
}

}  // namespace ingot::driver
