#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "driver/compile.h"

namespace ingot::cli {

/// The model, and the flags that say how to compile it; every command that compiles has them.
class CompileFlags {
 public:
  std::vector<Flag> flags();
  /// Checks and completes what the flags hold.
  driver::CompileRequest request() const;

 private:
  std::vector<Flag> firmware_flags();
  std::vector<Flag> registry_flags();

  driver::CompileRequest request_;
  target::Request choices_;
  std::string input_shapes_;
  std::vector<std::string> pool_speeds_;
};

}  // namespace ingot::cli
