#pragma once

#include "ir/graph.h"
#include "target/target.h"
#include "target/tuning.h"

namespace ingot::passes {

/// The cost model's `estimate` for some of a node's choices, or what tuning has put in its place. The tuner
/// learns from these calls what there is to search.
target::KernelConfig tuned(const ir::Graph& graph, const ir::Node& node, const target::Target& target,
                           const target::KernelConfig& estimate, const target::KernelConfig& limits = {});

}  // namespace ingot::passes
