#pragma once

#include "ir/loops.h"
#include "ir/rewrite.h"

namespace ingot::emit::c {

/// Puts known values in place of variables, and removes what then cannot run or is never used.
void specialize(ir::Block& block, const ir::Bindings& known);

}  // namespace ingot::emit::c
