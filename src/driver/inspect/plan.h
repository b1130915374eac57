#pragma once

#include <string>

#include "executor/host_program.h"

namespace ingot::driver {

/// A package's plan.json: the steps with their operands and costs, and the buffers with their places and
/// lifetimes. Only `inspect` reads it. An executor without offsets gives `blocks`: the one for each buffer,
/// or -1.
std::string describe_plan(const ir::Graph& graph, const executor::HostProgram& host,
                          const memory::Memories& memories, const std::vector<int>& blocks);

}  // namespace ingot::driver
