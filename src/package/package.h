#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "package/graph_files.h"
#include "runtime/runtime.h"
#include "support/bytes.h"

namespace ingot {
class OutputFile;
}

namespace ingot::package {

constexpr const char* kPlanMember = "plan.json";

struct WeightPiece {
  int64_t offset = 0;
  Bytes data;
};

/// A shared library whose functions the code calls.
struct ExternLibrary {
  std::string name;    ///< for messages
  std::string remedy;  ///< for when it cannot be loaded
  Bytes image;
  std::vector<std::string> functions;
};

struct Contents {
  runtime::Manifest manifest;
  Bytes library;  ///< an ELF shared object that exports INGOT_ENTRY_SYMBOL, or a graph's functions
  /// In any order, without overlap, within `manifest.weight_bytes`. The gaps are zeros.
  std::vector<WeightPiece> weights;
  std::optional<GraphFiles> graph;  ///< for that executor, in place of the weights
  std::string plan;                 ///< for `ingot inspect`; the runtime ignores it
  std::vector<ExternLibrary> externs;
};

/// The weights in order, with zeros in the gaps.
std::vector<Bytes> lay_out(std::vector<WeightPiece> pieces, int64_t total);

/// Streams the package as a tar archive. The same contents always give the same bytes.
void write(const Contents& contents, OutputFile& file);

}  // namespace ingot::package
