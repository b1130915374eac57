// The host program: each step's kernel, launched in order on its place in memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/loops.h"
#include "memory/plan.h"
#include "passes/strips/strips.h"
#include "target/target.h"

namespace ingot::executor {

struct Step {
  std::string kernel;
  std::vector<std::string> layers;
  int64_t macs = 0;
  int64_t scratch_bytes = 0;
  std::vector<int> buffers;  ///< that its pointer arguments lie in
  int64_t calls = 1;         ///< of a step in a band: those that share its `macs`
};

struct HostProgram {
  ir::Program program;
  std::vector<Step> steps;
  std::vector<std::string> errors;  ///< of its Asserts
  memory::Storage storage;
  memory::Plan plan;
  std::vector<int> slots;  ///< for vm: the runtime's block for each buffer but inputs and weights
  int slot_count = 0;
};

/// A tensor whose size has no useful upper bound, if there is one. It rules out a fixed workspace.
std::optional<ir::TensorId> find_unbounded(const ir::Graph& graph);

/// The ahead-of-time form: the workspace is planned, for the largest sizes that the bounds allow.
HostProgram build_aot(const ir::Graph& graph, const target::Target& target,
                      const memory::Memories& memories = {}, const memory::Pins& pins = {},
                      const passes::StripsByStep& strips = {});

/// The form that computes sizes as it goes, and takes its memory from the runtime.
HostProgram build_vm(const ir::Graph& graph, const target::Target& target,
                     const passes::StripsByStep& strips = {});

}  // namespace ingot::executor
