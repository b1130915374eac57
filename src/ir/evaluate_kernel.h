#pragma once

#include "ir/evaluate.h"

namespace ingot::ir {

/// Interprets a Kernel's body. An access that is out of bounds is an InternalError.
Bytes evaluate_kernel(const Node& kernel, const std::vector<Bytes>& operands, const Bindings& symbols);

}  // namespace ingot::ir
