#pragma once

#include "ir/loops.h"

namespace llvm {
class Module;
}

namespace ingot::emit {

/// Adds a definition with the signature of `ingot_kernel`.
void add_kernel(llvm::Module& module, const ir::Function& kernel);
/// Adds one with the signature of `ingot_entry`.
void add_host(llvm::Module& module, const ir::Program& program);

}  // namespace ingot::emit
