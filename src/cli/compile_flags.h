#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/precision_flags.h"
#include "driver/compile.h"

namespace ingot::cli {

/// The model, and the flags that say how to compile it; every command that compiles has them.
class CompileFlags {
 public:
  std::vector<Flag> flags();
  /// Checks and completes what the flags hold.
  driver::CompileRequest request() const;
  /// Empty unless it was given.
  std::string module_name() const { return module_name_.value_or(""); }
  const std::filesystem::path& tuning_records() const { return tuning_records_; }
  /// Whether a flag chose the target, the executor, the shapes or the passes.
  bool change_the_code() const;

 private:
  std::vector<Flag> firmware_flags();
  std::vector<Flag> registry_flags();
  std::vector<Flag> flags_of_tvm_alone();

  driver::CompileRequest request_;
  target::Request choices_;
  std::string input_shapes_;
  std::filesystem::path tuning_records_;
  std::vector<std::string> custom_operators_;
  std::optional<std::string> module_name_;
  std::string opt_level_ = "3";
  std::vector<std::string> disabled_passes_;
  PrecisionFlags precision_;
  std::map<std::string, std::vector<std::string>> ignored_;  ///< the values of flags without effect
};

}  // namespace ingot::cli
