#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/model.h"
#include "driver/options.h"
#include "ingot/runtime.h"

namespace ingot::driver {

struct CompileRequest {
  ModelSource model;
  std::filesystem::path output = "module.tar";
  std::string output_format;  ///< empty: the one for the target
  bool append = false;        ///< keep the other models of an existing archive
  CompileOptions options;
};

struct CompileResult {
  std::filesystem::path package;
  runtime::Manifest manifest;
  std::vector<std::string> dumps;  ///< the files written beside the package
  double compile_ms = 0;
};

/// What `CompileOptions::dump_formats` may hold.
std::vector<std::string> dump_formats();

/// Writes the package, and each dump to "<output>.<format>". After a failure, no file has changed.
CompileResult compile(const CompileRequest& request, Progress& progress);

}  // namespace ingot::driver
