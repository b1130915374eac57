// C that owns a model's memory and calls it, written as a user would write it.
#pragma once

#include <string>

#include "package/mlf/archive.h"

namespace ingot::driver {

struct Caller {
  std::string definitions;
  /// Statements after which the structs `inputs` and `outputs` are in scope; they may be empty.
  std::string find_inputs;
  std::string find_outputs;
  std::string reset;  ///< a statement, or empty
  std::string run;    ///< an expression
};

/// `workspace` names memory for the pool that has no name. If it is empty, the caller defines its own.
Caller write_caller(const package::mlf::StoredModule& module, const std::string& workspace = "");

/// Why an inference returned `status`, which is not 0.
std::string describe_status(const runtime::Manifest& manifest, int32_t status);

}  // namespace ingot::driver
