// Loops to C99 that needs only <stdint.h>. A core's own instructions are used where the compiler has them.
#pragma once

#include <string>
#include <vector>

#include "ir/loops.h"
#include "target/target.h"

namespace ingot::emit::c {

/// Two source files.
struct Source {
  std::string kernels;
  /// Defines `static int32_t run_model`, which takes the host function's parameters and lacks only a caller.
  std::string host;
};

/// The program is legalised, and its kernels take any scratch as a parameter. Each kernel becomes
/// the function `<prefix><name>`. `layers` has, for each step, the source model's names for its work.
Source emit(ir::Program program, const std::string& prefix,
            const std::vector<std::vector<std::string>>& layers, const target::Target& target = {});

/// The same with any number of host functions, each of which keeps its name.
Source emit(std::vector<ir::Function> functions, std::vector<ir::Function> hosts, const std::string& prefix,
            const std::vector<std::vector<std::string>>& layers, const target::Target& target = {});

/// Emitted C that calls `function`, with the step's number, whenever a step has run.
std::string after_each_step(std::string host, std::string_view function);

}  // namespace ingot::emit::c
