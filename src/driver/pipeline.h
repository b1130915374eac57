#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/options.h"
#include "ir/graph.h"
#include "package/mlf/module.h"
#include "package/package.h"
#include "support/progress.h"

namespace ingot::driver {

struct Build {
  /// Of the manifest, only what the pipeline decides: the three sizes, the steps and the errors. `compile`
  /// adds the target, the inputs and the outputs.
  package::Contents contents;
  std::vector<std::string> objects;  ///< what the library was linked from
  std::optional<package::mlf::Module>
      module;  ///< for Model Library Format, in place of the library and the weights
  /// The text for each of `CompileOptions::dump_formats`.
  std::map<std::string, std::string> dumps;
  std::vector<std::string> functions;  ///< that its Externs call
};

/// Turns an imported graph, whose inputs and outputs have static shapes, into code and weights.
Build build(ir::Graph graph, const CompileOptions& options, Progress& progress);

/// The names that `CompileOptions::print_ir_after` may hold, in the order in which the passes run.
std::vector<std::string> pass_names();

}  // namespace ingot::driver
