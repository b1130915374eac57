// What weight packing and the patch generator must agree on, for integer Contracts in C.
//
// A patch is one row's terms, in the order of the reduction. Its runs (the last axis or two) are padded to
// the granule, and the whole to the depth. Weights are [batch..., panel, step, ...], and within a step:
//
//   scalar     [channel]
//   vmladava   [channel, term]
//   smlad      [half, channel pair, term, channel], where a half is the two terms of one register. Patches
//              are widened to 16 bits, and several are interleaved: [step, half, row, term].
//
// Paired weights halve smlad's unpacking. One int16 holds 256 * b + a for channels a and b. As it is, it
// gives the sum 256 * B + A, and one sxtb16 leaves a, which gives A. So B follows if it fits in 24 bits.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

enum class DotKind : uint8_t { Scalar, Smlad, Vmladava };

struct PatchLayout {
  DotKind kind = DotKind::Scalar;
  ir::DType term = ir::DType::I8;  ///< in a patch
  int64_t depth = 1;               ///< terms in a step
  size_t run_axes = 1;
  int64_t run = 1;
  int64_t padded_run = 1;
  int64_t length = 1;

  /// The place in the patch of the term with these reduction indices.
  ir::Expr place(const ir::Node& node, const ir::Indices& steps) const;
};

/// Nothing if the node is for the contract generator.
std::optional<PatchLayout> patch_layout(const ir::Node& node, const target::Target& target);

/// Gives such a node its tile, and its weights their layout.
void pack_for_patches(ir::Graph& graph, ir::Node& node, bool constant_weight, const target::Target& target);

}  // namespace ingot::passes
