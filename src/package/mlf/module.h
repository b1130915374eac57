// One model in Model Library Format. See docs/microcontrollers.md.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "package/package.h"
#include "runtime/runtime.h"
#include "support/files.h"

namespace ingot::package::mlf {

struct Pool {
  std::string name;  ///< empty if the generated code owns it
  bool is_constant = false;
  int64_t bytes = 0;
  int64_t alignment = 1;
  std::vector<WeightPiece> weights;
};

struct Place {
  int pool = 0;
  int64_t offset = 0;
};

/// A buffer, and what it holds from step `first` to step `last`. Its position is its storage id.
struct Storage {
  std::optional<Place> place;  ///< none for a port that the caller owns
  std::optional<std::string> input;
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  std::vector<std::string> tensors;  ///< those that have names in the model
};

struct KernelSizes {
  std::string name;
  int64_t workspace_bytes = 0;
  int64_t io_bytes = 0;
  int64_t constant_bytes = 0;
};

/// A packed function of the graph executor.
struct PackedStep {
  std::string name;
  size_t tensors = 0;
};

struct Module {
  std::string name;
  runtime::Manifest manifest;
  bool keeps_output_names = false;  ///< TVM does for TFLite; otherwise firmware expects output0, output1, ...
  bool is_packed = false;
  bool is_system_lib = false;

  std::string graph;
  std::string plan;  ///< for `ingot inspect`
  std::string kernel_source;
  /// Defines `run_model`, which takes each input, each output, each pool and any state. For the graph
  /// executor it defines step_0, step_1, ... instead, which take their tensors and the linked weights.
  std::string host_source;
  std::vector<std::string> objects;  ///< for target llvm, in place of any source
  std::optional<GraphFiles> graph_files;
  std::vector<PackedStep> steps;

  /// At least one for constants, then at least one for the workspace. The graph executor has only one, for
  /// linked weights.
  std::vector<Pool> pools;
  /// Of each input and then each output, if they lie in the pools.
  std::vector<Place> ports;
  std::vector<Storage> storage;
  std::vector<KernelSizes> kernels;
  int64_t live_bytes = 0;  ///< the least that the workspace pools could total
};

/// `text` as the <mod> of tvmgen_<mod>_run. Throws UserError if it cannot be one.
std::string module_name(const std::string& text);
inline std::string prefix_of(const std::string& module) { return "tvmgen_" + module + "_"; }

/// The members of the header's structs, which also tell its macros apart.
struct Names {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> symbols;
  std::vector<std::string> shapes;  ///< of each output; empty unless it has open dimensions
  std::vector<std::string> pools;   ///< empty for one that the generated code owns
};
Names names_of(const Module& module);
/// The sizes that all inputs allow for one of the manifest's symbols.
runtime::OpenDimension range_of_symbol(const runtime::Manifest& manifest, size_t symbol);
/// "TVMGEN_<MOD>_<NAME>"
std::string macro(const std::string& module, const std::string& name);

/// A function of the header, without its body.
struct EntryPoints {
  std::string run;
  std::string run_with_workspace;  ///< empty if the caller owns the workspace anyway
  std::string run_with_state;      ///< in its place, if the model has state
  std::string reset;               ///< empty if it has none
  std::string map_inputs;          ///< these two are empty unless the ports lie in the pools
  std::string map_outputs;
};
EntryPoints entry_points(const Module& module);

/// `more` follows the entry points.
std::string header(const Module& module, std::string_view more = "");
/// The text of <mod>_lib0.c, <mod>_lib1.c and <mod>_lib2.c, which some build systems name one by one.
std::vector<std::string> sources(const Module& module);
/// Its value under "modules" in metadata.json.
nlohmann::json metadata(const Module& module);

/// Defines the macro that lists the bytes of a constant pool.
std::string define_pool_data(const std::string& module, const std::string& pool, std::string_view bytes);

/// The contents of a constant pool.
std::string bytes_of(const Pool& pool);

}  // namespace ingot::package::mlf
