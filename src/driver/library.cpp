// Each form starts as one object in which only the header's functions are global.
#include "driver/library.h"

#include "driver/boards.h"
#include "driver/externs.h"
#include "driver/glue.h"
#include "emit/native/link.h"
#include "emit/native/native.h"
#include "ingot/abi.h"
#include "support/c_text.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

namespace mlf = package::mlf;

constexpr std::string_view kErrorDeclaration = R"(
/* What a status means, in words. */
const char* {}error(int32_t status);
)";

constexpr std::string_view kErrorDefinition = R"(#include "tvmgen_{0}.h"
static const char* const messages[] = {{{1}}};
const char* tvmgen_{0}_error(int32_t status) {{ return messages[status < 0 || status > {2} ? {2} : status]; }}
)";

constexpr std::string_view kThreadsDeclaration = R"(
#ifndef INGOT_THREADS_DEFINED
#define INGOT_THREADS_DEFINED
struct ingot_threads {{
  int32_t count;
  void* pool;
  /* Calls task(work, part) for each part from 0 to parts - 1, on any threads, and returns when all have
   * finished. `parts` is at most `count`. */
  void (*parallel_for)(void* pool, int32_t parts, void (*task)(void* work, int32_t part), void* work);
}};
#endif

/* The same on the caller's threads, with a workspace of this size. */
#define {1}(count) ({2} + ((count) - 1) * INT64_C({3}))
int32_t {0}run_with_threads(
    struct {0}inputs* inputs,
    struct {0}outputs* outputs,
    void* workspace,
    const struct ingot_threads* threads{4});
)";

std::string suffix_of(const std::filesystem::path& output) { return lower_case(output.extension().string()); }

Words interface_of(const std::string& module_name) {
  Words symbols = {"run",   "run_with_workspace", "run_with_threads", "run_with_state", "reset",
                   "error", "map_inputs",         "map_outputs"};
  for (std::string& symbol : symbols) symbol.insert(0, mlf::prefix_of(module_name));
  return symbols + Words{"TVMSystemLibEntryPoint"};
}

std::vector<Bytes> as_object_or_archive(const CompileRequest& request, const emit::Pieces& object) {
  if (suffix_of(request.output) == ".o") return object;
  return {emit::make_archive(object, "tvmgen_" + request.options.module_name + ".o")};
}

std::string native_header(const CompileRequest& request, const runtime::Manifest& manifest) {
  constexpr int64_t kMallocAlignment = 16;
  const WorkspaceLayout layout(manifest);
  const std::string& name = request.options.module_name;
  mlf::Module module{
      .name = name,
      .manifest = manifest,
      .keeps_output_names = format_name(request.model) == "tflite",
      .pools = {{.is_constant = true, .alignment = INGOT_ALIGNMENT}, {.alignment = kMallocAlignment}}};
  module.manifest.workspace_bytes = layout.bytes_for_one_thread();
  return mlf::header(
      module, fmt::format(kThreadsDeclaration, mlf::prefix_of(name),
                          mlf::macro(name, "WORKSPACE_SIZE_FOR_THREADS"), mlf::macro(name, "WORKSPACE_SIZE"),
                          layout.scratch_bytes, manifest.state_bytes > 0 ? ",\n    void* state" : "") +
                  fmt::format(kErrorDeclaration, mlf::prefix_of(name)));
}

Library native_library(const CompileRequest& request, const Build& built) {
  constexpr int64_t kReachOfAArch64 = 4'000'000'000;  // of `adrp`, less room for code
  const runtime::Manifest& manifest = built.contents.manifest;
  const target::Target& target = request.options.configuration.target;
  if (manifest.executor != "aot") {
    refuse(
        "a {} file has a fixed workspace, and {} has sizes without a bound; pin or bound them with "
        "--input-shapes, or write a .tar package",
        suffix_of(request.output), request.model.path.string());
  }
  if (target.is_aarch64() && manifest.weight_bytes + manifest.workspace_bytes > kReachOfAArch64) {
    refuse("an AArch64 library cannot hold over 4 GB of weights and workspace; write a .tar package");
  }
  const std::string& name = request.options.module_name;
  Words glue = {emit::compile_glue(library_glue(manifest, name, target), target)};
  if (!built.functions.empty()) glue.push_back(emit::compile_glue(extern_glue(built.functions), target));
  const emit::Pieces object = emit::fill_section(
      emit::keep_global(emit::join_objects(built.objects + glue), interface_of(name)), weight_section(target),
      package::lay_out(built.contents.weights, manifest.weight_bytes + 1));

  std::string header = native_header(request, manifest);
  if (suffix_of(request.output) != ".so") return {std::move(header), as_object_or_archive(request, object)};
  // Android insists on a soname. Elsewhere, one would stop a program from finding the path it was linked
  // with.
  const std::string soname = target.triple.ends_with("android") ? request.output.filename() : "";
  return {std::move(header), {emit::link_shared(object, soname)}};
}

/// With its flags, of which the user's come last.
Words c_compiler(const CompileRequest& request) {
  const target::Target& target = request.options.configuration.target;
  const bool has_core = !target.tune_cpu.empty();
  Words flags = {"-std=c99", "-O2", "-ffunction-sections", "-fdata-sections"};
  if (has_core) flags = flags + board_for(target).compiler_flags + Words{"-ffreestanding"};
  if (suffix_of(request.output) == ".so") flags.emplace_back("-fPIC");
  flags = flags + split(request.cross_compiler_options, ' ');
  Words compiler = split(request.cross_compiler, ' ');
  if (compiler.empty()) {
    return has_core ? Words{find_tool(board_for(target).compiler)} + flags : host_compiler(flags);
  }
  const auto path = find_program(compiler[0]);
  if (!path) {
    refuse("--cross-compiler names {}, which is not installed; install it, or write a .tar of C",
           compiler[0]);
  }
  compiler[0] = *path;
  return compiler + flags;
}

Library c_library(const CompileRequest& request, const mlf::Module& module) {
  Library library{mlf::header(module, fmt::format(kErrorDeclaration, mlf::prefix_of(module.name)))};
  Words messages = status_messages(module.manifest);
  messages.erase(messages.begin(), messages.begin() + 2);  // C has no open sizes and no test of the CPU
  for (std::string& message : messages) message = c_string(message);
  const std::string errors =
      fmt::format(kErrorDefinition, module.name, fmt::join(messages, ",\n  "), messages.size() - 1);

  const TemporaryFolder folder;
  folder.write({{"tvmgen_" + module.name + ".h", library.header}});
  Words sources;
  for (const std::string& text : mlf::sources(module) + Words{errors}) {
    folder.write({{sources.emplace_back(fmt::format("{}_lib{}.c", module.name, sources.size())), text}});
  }
  const Words compiler = c_compiler(request);
  const auto build = [&](const Words& arguments, const std::string& output) {
    const std::string failure =
        run_program(compiler + arguments + Words{"-o", output}, folder.path()).failure;
    if (!failure.empty()) refuse("{} could not build {}: {}", compiler[0], request.output.string(), failure);
    return map_file(folder.path() / output);
  };
  const Bytes joined = build(sources + Words{"-r", "-nostdlib"}, "joined.o");
  Bytes object;
  try {
    object = emit::keep_global(joined, interface_of(module.name));
  } catch (const UserError& error) {
    refuse("{} built the model, but {}; write a .tar of C, and build that", compiler[0], error.what());
  }
  if (suffix_of(request.output) == ".so") {
    folder.write({{"model.o", std::string(as_text(object))}});
    library.contents = {build({"-shared", "model.o"}, "model.so")};
  } else {
    library.contents = as_object_or_archive(request, {object});
  }
  return library;
}

}  // namespace

bool is_library(const std::filesystem::path& output) {
  const std::string suffix = suffix_of(output);
  return suffix == ".so" || suffix == ".a" || suffix == ".o";
}

std::filesystem::path header_path(const std::filesystem::path& output) {
  return std::filesystem::path(output).replace_extension(".h");
}

void check_library(const CompileRequest& request) {
  const target::Configuration& configuration = request.options.configuration;
  const std::string suffix = suffix_of(request.output);
  if (!request.output_format.empty() && request.output_format != "so") {
    refuse("a {} file is not of the output format '{}'; leave -f out, or name a .tar", suffix,
           request.output_format);
  }
  if (request.append) {
    refuse("a {} file holds one model; write one for each, under different values of --module-name", suffix);
  }
  if (const std::string& executor = configuration.executor.kind().name; executor != "aot") {
    refuse(
        "a {} file runs without the runtime library, which the {} executor needs; use --executor aot, or "
        "name a .tar",
        suffix, executor);
  }
  if (configuration.target.is_c) {
    if (suffix == ".so" && !configuration.target.tune_cpu.empty()) {
      refuse("a microcontroller cannot load a .so file; name a .a or .o file");
    }
    c_compiler(request);
  } else if (configuration.uses_crt() || configuration.executor.get<bool>("link-params")) {
    refuse(
        "a {} file holds its weights and needs no runtime; leave --runtime crt and link-params out, or name "
        "a .tar",
        suffix);
  }
  const std::filesystem::path header = header_path(request.output);
  check_writable(header);
  if (std::error_code absent; is_regular_file(header, absent) && !std::filesystem::is_empty(header) &&
                              !as_text(map_file(header)).starts_with("/* Generated by ingot")) {
    refuse("the header would replace {}, which ingot did not write; choose another name with -o",
           header.string());
  }
}

Library make_library(const CompileRequest& request, const Build& built) {
  return request.options.configuration.target.is_c ? c_library(request, built.module.value())
                                                   : native_library(request, built);
}

}  // namespace ingot::driver
