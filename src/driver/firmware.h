// The pipeline's ends for the target `c`.
#pragma once

#include "executor/host_program.h"
#include "package/mlf/module.h"
#include "target/configuration.h"

namespace ingot::driver {

/// The pools and alignments that the user has chosen, for this graph's element types.
memory::Memories firmware_memories(const ir::Graph& graph, const target::Configuration& configuration);

/// Emits the C, and describes its memory. The manifest is left to the caller.
package::mlf::Module make_module(const std::string& name, const ir::Graph& graph,
                                 const executor::HostProgram& host,
                                 const target::Configuration& configuration);

}  // namespace ingot::driver
