#include "cli/pass_names.h"

#include <map>

#include "cli/arguments.h"
#include "driver/pipeline.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

/// The passes that a model compiles without, each with the level that turns it on.
const std::map<std::string, int>& optional_passes() {
  static const std::map<std::string, int> table = {{"fuse", 1},     {"fold-scales", 3}, {"prune", 3},
                                                   {"winograd", 3}, {"strips", 1},      {"bands", 0}};
  return table;
}

/// The passes of TVM's default pipeline, each with the one that does its job here, if any.
const std::map<std::string, std::string>& tvm_passes() {
  static const std::map<std::string, std::string> table = [] {
    std::map<std::string, std::string> all = {
        {"FuseOps", "fuse"},
        {"FoldScaleAxis", "fold-scales"},
        {"ForwardFoldScaleAxis", "fold-scales"},
        {"BackwardFoldScaleAxis", "fold-scales"},
        {"AlterOpLayout", "winograd"},  // which is where TVM brings in Winograd's algorithm
        {"ConvertLayout", "layout"},
        {"FoldConstant", "fold-constants"},
        {"SimplifyExpr", "simplify"},
        {"SimplifyInference", "simplify"},
        {"EliminateCommonSubexpr", "simplify"},
        {"LowerTE", "generate"},
    };
    for (const char* name : {"CanonicalizeCast",
                             "CanonicalizeOps",
                             "CombineParallelBatchMatmul",
                             "CombineParallelConv2d",
                             "CombineParallelDense",
                             "DeadCodeElimination",
                             "DynamicToStatic",
                             "FastMath",
                             "FlattenAtrousConv",
                             "FoldExplicitPadding",
                             "InferType",
                             "Inline",
                             "Legalize",
                             "PlanDevices",
                             "QnnLegalize",
                             "RemoveUnusedFunctions",
                             "SimplifyExprPostAlterOp",
                             "SplitArgs",
                             "ToANormalForm",
                             "ToBasicBlockNormalForm",
                             "qnn.Legalize",
                             "tir.CommonSubexprElimTIR",
                             "tir.LoopPartition",
                             "tir.Simplify",
                             "tir.StorageRewrite",
                             "tir.UnrollLoop",
                             "tir.VectorizeLoop"}) {
      all[name] = "";
    }
    return all;
  }();
  return table;
}

std::set<std::string> read_names(std::string_view flag, const std::vector<std::string>& lists) {
  std::vector<std::string> known = driver::pass_names();
  for (const auto& [name, ours] : tvm_passes()) known.push_back(name);
  return parse_names(flag, lists, known);
}

std::string our_name(const std::string& name) {
  return tvm_passes().contains(name) ? tvm_passes().at(name) : name;
}

}  // namespace

std::set<std::string> passes_to_print(std::string_view flag, const std::vector<std::string>& lists,
                                      std::vector<std::string>& notices) {
  std::set<std::string> passes;
  for (const std::string& name : read_names(flag, lists)) {
    if (our_name(name).empty()) {
      notices.push_back(
          fmt::format("ignoring {} {}: ingot has no such pass; see `ingot list passes`", flag, name));
    } else {
      passes.insert(our_name(name));
    }
  }
  return passes;
}

std::set<std::string> passes_to_disable(const std::vector<std::string>& lists, int opt_level,
                                        std::vector<std::string>& notices) {
  std::set<std::string> passes;
  for (const auto& [name, level] : optional_passes()) {
    if (level > opt_level) passes.insert(name);
  }
  for (const std::string& name : read_names("--disabled-pass", lists)) {
    if (optional_passes().contains(our_name(name))) {
      passes.insert(our_name(name));
    } else if (tvm_passes().contains(name)) {
      notices.push_back(
          fmt::format("ignoring --disabled-pass {}: no optional pass of ingot's does its job", name));
    } else {
      refuse(
          "no model compiles without the pass {}; only fuse, fold-scales, prune, winograd, strips and bands "
          "can be disabled",
          name);
    }
  }
  return passes;
}

}  // namespace ingot::cli
