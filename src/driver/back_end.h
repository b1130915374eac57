// The end of the pipeline: a host program, in the form that its executor and runtime call for.
#pragma once

#include "driver/pipeline.h"
#include "executor/host_program.h"

namespace ingot::driver {

/// Fills in the code of `built`, whose contents describe `host` already: a library, or a module for Model
/// Library Format.
void emit_code(const ir::Graph& graph, const executor::HostProgram& host, const memory::Memories& memories,
               const CompileOptions& options, Build& built, Progress& progress);

}  // namespace ingot::driver
