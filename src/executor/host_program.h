// The host program: each step's kernel, launched in order on its place in memory.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/loops.h"
#include "memory/plan.h"
#include "target/target.h"

namespace ingot::executor {

struct Step {
  std::string kernel;
  std::vector<std::string> layers;
  int64_t macs = 0;
  int64_t scratch_bytes = 0;
};

struct HostProgram {
  ir::Program program;
  std::vector<Step> steps;
  std::vector<std::string> errors;  ///< of its Asserts
  memory::Storage storage;
  memory::Plan plan;
};

/// The ahead-of-time form: all sizes are static, and the workspace is planned.
HostProgram build_aot(const ir::Graph& graph, const target::Target& target,
                      const memory::Memories& memories = {}, const memory::Pins& pins = {});

}  // namespace ingot::executor
