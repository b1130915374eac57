#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "passes/precision.h"
#include "target/configuration.h"

namespace ingot::driver {

/// What the pipeline is asked to do.
struct CompileOptions {
  target::Configuration configuration = target::configure();
  std::string module_name = "default";  ///< for target c: the <mod> of tvmgen_<mod>_run
  /// Of "relay" (the graph), "tir" (the loops), and "ll" and "asm" or "c".
  std::set<std::string> dump_formats;
  std::set<std::string> disabled_passes;     ///< of "fuse", "fold-scales", "prune" and "winograd"
  std::set<passes::Product> exact_products;  ///< that mixed precision leaves alone
  std::set<std::string> exact_layers;        ///< those that hold them, which the pipeline finds
  /// The passes before and after which `print_ir` is called, with a title such as "after fuse".
  std::set<std::string> print_ir_before;
  std::set<std::string> print_ir_after;
  std::function<void(std::string_view title, const std::string& ir)> print_ir;
};

}  // namespace ingot::driver
