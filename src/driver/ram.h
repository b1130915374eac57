// Choosing among the plans that trade time for RAM.
#pragma once

#include "driver/options.h"
#include "executor/host_program.h"

namespace ingot::driver {

/// What `--ram-limit` sets aside for the stack, whose size only the C compiler knows. Vectors take more.
inline int64_t stack_allowance(const target::Target& target) { return target.vector_bits > 0 ? 1024 : 512; }

/// The aot program of the plan that the goal and the limits ask for. `graph` gets that plan's order and
/// bands. Throws UserError, with the least that would do, if no plan is within the limits.
executor::HostProgram build_within_ram(ir::Graph& graph, const target::Target& target,
                                       const memory::Memories& memories, const memory::Pins& pins,
                                       const CompileOptions& options);

}  // namespace ingot::driver
