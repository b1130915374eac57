#pragma once

#include "kernels/kernel.h"
#include "passes/strips/strips.h"

namespace ingot::kernels {

/// The loops of a step that `form_strips` made. Its rows are strips.
Kernel generate_strips(const ir::Graph& graph, ir::TensorId id, const passes::Strips& strips,
                       const Addressing& addressing, const target::Target& target);

}  // namespace ingot::kernels
