// Model Library Format archives, version 7.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "package/mlf/module.h"

namespace ingot {
/// What goes in runtime/ and templates/: the files of runtime/crt/.
Files crt_files();
}  // namespace ingot

namespace ingot::package::mlf {

/// What it takes to build and call a model of an archive.
struct StoredModule {
  std::string name;
  runtime::Manifest manifest;
  std::string plan;
  Files sources;            ///< and the header, by file name
  std::vector<Pool> pools;  ///< under their names in C, without the weights
  bool has_ports_in_pools = false;
  std::vector<std::string> objects;  ///< for target llvm, in place of the sources
  std::optional<GraphFiles> graph;
};

/// Whether the file is a tar archive with a metadata.json.
bool is_archive(const Bytes& contents);
/// Throws UserError if the file is no such archive.
Files read_archive(const std::filesystem::path& path);

/// Adds a model, in place of any with the same name.
void add(const Module& module, Files& archive);
void write(const Files& archive, OutputFile& file);

/// `name` may be empty if there is only one model.
StoredModule find_module(const Files& archive, const std::string& name);

}  // namespace ingot::package::mlf
