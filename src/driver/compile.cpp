#include "driver/compile.h"

#include <deque>

#include "driver/externs.h"
#include "driver/library.h"
#include "driver/pipeline.h"
#include "driver/ports.h"
#include "package/mlf/archive.h"
#include "runtime/stopwatch.h"
#include "support/error.h"
#include "support/files.h"
#include "target/tuning.h"

namespace ingot::driver {
namespace {

void check_output(const CompileRequest& request) {
  const bool is_c = request.options.configuration.target.is_c;
  const std::string_view kind = is_c ? "c" : "llvm";
  const bool is_mlf = request.options.configuration.writes_mlf();
  if (is_library(request.output)) {
    check_library(request);
  } else if (!request.output_format.empty() && request.output_format != (is_mlf ? "mlf" : "so")) {
    refuse(
        "target {} with runtime {} has no output format '{}'; --target llvm gives so, and --runtime crt or "
        "--target c gives mlf",
        kind, request.options.configuration.runtime.kind().name, request.output_format);
  }
  for (const std::string& format : request.options.dump_formats) {
    if (is_c ? format == "ll" || format == "asm" : format == "c") {
      refuse("target {} has no {} to dump; --target llvm has ll and asm, and --target c has c", kind, format);
    }
  }
  if (request.append && !is_mlf)
    refuse("only a C archive holds several models; leave --append out, or use --target c");
  check_externs(request);
  refuse_overwriting(request.model.path, request.output);
  check_writable(request.output);
}

Build build_package(const CompileRequest& request, Progress& progress) {
  ir::Graph graph =
      request.graph ? *request.graph : load_model(request.model, request.options.configuration, progress);
  const Ports ports = describe_ports(graph);
  std::optional<OffloadReport> report;
  if (!request.offloads_path.empty()) report.emplace(graph);
  Build result;
  try {
    result = build(std::move(graph), request.options, progress);
  } catch (const UserError& error) {
    refuse("{}: {}", request.model.path.string(), error.what());
  }

  const target::Configuration& configuration = request.options.configuration;
  runtime::Manifest& manifest = result.contents.manifest;
  manifest.target = configuration.target.text;
  manifest.triple = configuration.target.triple;
  manifest.features = configuration.target.features;
  manifest.runtime = configuration.runtime.kind().name;
  ports.add_to(manifest);
  if (report) result.dumps["offloads"] = report->text(manifest, configuration.back_ends);
  if (!result.module && !is_library(request.output))
    result.contents.externs = libraries_for(result.functions, request);
  if (result.module) {
    result.module->manifest = manifest;
    result.module->keeps_output_names = format_name(request.model) == "tflite";
  }
  return result;
}

}  // namespace

std::vector<std::string> dump_formats() { return {"relay", "tir", "ll", "asm", "c"}; }

CompileResult compile(const CompileRequest& request, Progress& progress) {
  const runtime::Stopwatch stopwatch;
  check_output(request);
  Files archive;
  if (request.append && exists(request.output)) archive = package::mlf::read_archive(request.output);
  for (const std::string& notice : request.options.configuration.notices) progress.notice(notice);
  const bool runs_compiler = request.options.configuration.target.is_c && is_library(request.output);
  if (!runs_compiler && !(request.cross_compiler + request.cross_compiler_options).empty()) {
    progress.notice(
        "--cross-compiler and its options have no effect: only a library for target c needs a compiler");
  }
  const Build built = build_package(request, progress);
  if (const auto& tuning = request.options.configuration.target.tuning; tuning && tuning->is_unused())
    progress.notice(
        "the tuning records have none of this model's kernels; tune it with these shapes and flags");

  progress.stage("writing the package");
  CompileResult result{.package = request.output, .manifest = built.contents.manifest};
  std::deque<OutputFile> files;
  for (const std::string& format : request.options.dump_formats) {
    result.dumps.push_back(request.output.string() + "." + format);
    files.emplace_back(result.dumps.back()).write(built.dumps.at(format));
  }
  if (!request.offloads_path.empty()) result.offloads = built.dumps.at("offloads");
  if (!request.offloads_path.empty() && request.offloads_path != "-") {
    refuse_overwriting(request.model.path, request.offloads_path);
    result.dumps.push_back(request.offloads_path);
    files.emplace_back(request.offloads_path).write(result.offloads);
  }
  if (is_library(request.output)) {
    const Library library = make_library(request, built);
    result.dumps.push_back(header_path(request.output));
    files.emplace_back(result.dumps.back()).write(library.header);
    OutputFile& file = files.emplace_back(request.output);
    for (const Bytes& piece : library.contents) file.write(piece.view());
  } else if (built.module) {
    package::mlf::add(*built.module, archive);
    package::mlf::write(archive, files.emplace_back(request.output));
  } else {
    package::write(built.contents, files.emplace_back(request.output));
  }
  for (OutputFile& file : files) file.commit();
  result.compile_ms = stopwatch.milliseconds();
  return result;
}

}  // namespace ingot::driver
