// Mixed precision: products of bfloat16, summed in float32.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

enum class Product : uint8_t { Convolution, Dense, BatchMatmul };

/// The layers of a graph, as it was imported, that hold one of these kinds of Contract.
std::set<std::string> layers_with(const ir::Graph& graph, const std::set<Product>& kinds);

/// Rounds the operands of matrix-like float32 Contracts to bfloat16, but for those of `exact_layers`. An
/// activation is stored that way by the node that computes it, and its other readers widen it.
void lower_precision(ir::Graph& graph, const target::Target& target,
                     const std::set<std::string>& exact_layers = {});

}  // namespace ingot::passes
