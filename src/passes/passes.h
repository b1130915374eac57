// Graph to graph, in the order in which the pipeline runs them.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

/// Gives ONNX's quantised layers, which are imported as float ones between dequantising and quantising, their
/// integer form. That decides how they round, so it comes before the reference evaluator too.
void use_integers(ir::Graph& graph, const target::Target& target);

/// Removes repeated nodes, empty tensors and reductions of one term, and turns scalar constants into
/// literals.
void simplify(ir::Graph& graph);

/// Inlines every view, and orders each node's axes as its source lies in memory. Transposes cancel that way.
void choose_layouts(ir::Graph& graph, const target::Target& target = {});

/// Joins nodes by substitution, up to `max_layers` of the model's layers in each.
void fuse(ir::Graph& graph, int64_t max_layers);

/// Moves constant factors of a Contract's epilogue, such as a batch norm's, into its weights.
void fold_scales(ir::Graph& graph);

/// Turns a product of a one-hot matrix and a table into a gather.
void gather_one_hots(ir::Graph& graph);

/// Removes the channels that are constant or that nothing reads, as far as that leaves whole vectors.
void prune_channels(ir::Graph& graph, const target::Target& target);

/// Rewrites the float convolutions for which Winograd's algorithm is estimated to be faster.
void apply_winograd(ir::Graph& graph, const target::Target& target);

/// Lets a convolution with few output channels fill its vectors with neighbouring pixels.
void widen_convolutions(ir::Graph& graph, const target::Target& target);

/// Gives each matrix-like Contract its register tile, and its operands the form that the inner loop reads.
void pack_operands(ir::Graph& graph, const target::Target& target);

/// Gives the constant parts of Exprs, and small operands that would be gathered, tensors of their own.
void hoist_operands(ir::Graph& graph, const target::Target& target);

/// Gives functions of one or two 8-bit values a cheaper formula or a table, with the same results.
void simplify_functions_of_bytes(ir::Graph& graph, const target::Target& target);

/// Gives the fixed-point scaling of integers a cheaper formula, where it is known to give the same results.
void simplify_rescaling(ir::Graph& graph);

/// For cores without an FPU: quantises floats to 8 bits by searching a table.
void quantize_by_thresholds(ir::Graph& graph, const target::Target& target);

/// For C: joins the constants that a node has for each channel, so that one pointer reaches them all.
void join_channel_constants(ir::Graph& graph, const target::Target& target);

/// Computes all that does not depend on the inputs.
void fold_constants(ir::Graph& graph);

/// Adds the copies without which a tensor would have to lie in two places, such as two Concats.
/// With `whole_buffers`, none lies in a part of another.
void insert_copies(ir::Graph& graph, bool whole_buffers = false);

}  // namespace ingot::passes
