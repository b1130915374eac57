// Vectors as the intrinsics of <arm_mve.h>: see vectors.h.
#pragma once

#include "emit/c/vectors.h"

namespace ingot::emit::c {

std::optional<std::string> helium_type(ir::Type type, const Prelude& prelude);
std::optional<Spelling> spell_helium(const ir::Expr& expr, const Prelude& prelude);
std::optional<Spelling> spell_helium(const ir::Store& store, const Prelude& prelude);

}  // namespace ingot::emit::c
