// Vectors in C: Helium's, and the bytes or halves of one word.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "emit/c/prelude.h"
#include "ir/loops.h"

namespace ingot::emit::c {

/// A function call, or a cast of one, with {0}, {1}, ... where the operands go.
struct Spelling {
  std::string pattern;
  std::vector<ir::Expr> operands;
};

/// Whether it is a vector, or has one as an operand.
bool involves_vectors(const ir::Expr& expr);

/// Each gives nothing for what the core has no instruction for.
std::optional<std::string> vector_type(ir::Type type, Prelude& prelude);
std::optional<Spelling> spell_vector(const ir::Expr& expr, Prelude& prelude);
std::optional<Spelling> spell_vector(const ir::Store& store, Prelude& prelude);

/// Whether all of the block's vectors have spellings.
bool can_spell(ir::Block block, const target::Target& target);

/// Whether this clamps an int32 to the values of an int8 or an int16; then the bits of that.
std::optional<int> saturated_bits(const ir::Expr& expr);

}  // namespace ingot::emit::c
