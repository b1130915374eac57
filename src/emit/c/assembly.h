// The one piece of inline assembly: the inner loop of an integer Contract, for smlad and for vmladava.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/loops.h"

namespace ingot::emit::c {

/// The lines of the statement. `name_of` gives a variable's name in C.
std::vector<std::string> spell_dot_loop(const ir::DotLoop& loop,
                                        const std::function<std::string(const ir::Expr&)>& name_of);

}  // namespace ingot::emit::c
