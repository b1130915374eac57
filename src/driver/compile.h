#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "driver/model.h"
#include "driver/options.h"
#include "runtime/runtime.h"

namespace ingot::driver {

struct CompileRequest {
  ModelSource model;
  std::filesystem::path output = "module.tar";
  std::string output_format;  ///< empty: the one for the target
  bool append = false;        ///< keep the other models of an existing archive
  /// What builds a .so, .a or .o file for target c. Empty: the core's gcc, or else $CC.
  std::string cross_compiler;
  std::string cross_compiler_options;
  std::vector<std::string> custom_libraries;  ///< paths of what defines the functions of custom operators
  std::filesystem::path offloads_path;  ///< for the report of what went where; with "-" it is only returned
  CompileOptions options;
  std::optional<ir::Graph> graph;  ///< if there is one, it is compiled in place of what `model` holds
};

struct CompileResult {
  std::filesystem::path package;
  runtime::Manifest manifest;
  std::vector<std::string> dumps;  ///< the files written beside the package
  double compile_ms = 0;
  std::string offloads;  ///< if the request has a path for them
};

/// What `CompileOptions::dump_formats` may hold.
std::vector<std::string> dump_formats();

/// Writes the package, or a library and its header, and each dump to "<output>.<format>". After a failure, no
/// file has changed.
CompileResult compile(const CompileRequest& request, Progress& progress);

}  // namespace ingot::driver
