// The pipeline's ends for Model Library Format.
#pragma once

#include "executor/graph_form.h"
#include "package/mlf/module.h"
#include "target/configuration.h"

namespace ingot::driver {

/// The pools and alignments that the user has chosen, for this graph's element types.
memory::Memories firmware_memories(const ir::Graph& graph, const target::Configuration& configuration);

/// Describes the memory and, for target c, emits the C. The manifest is left to the caller.
package::mlf::Module make_module(const std::string& name, const ir::Graph& graph,
                                 const executor::HostProgram& host,
                                 const std::optional<executor::GraphForm>& form,
                                 const memory::Memories& memories,
                                 const target::Configuration& configuration);

}  // namespace ingot::driver
