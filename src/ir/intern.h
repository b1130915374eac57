// Making nodes as they are, without simplifying. Only the builders and the simplifier use this.
#pragma once

#include "ir/expr.h"

namespace ingot::ir {

/// The one Expr with this structure. Fills in the hash, and the bounds of anything but a Var.
Expr intern(ExprNode node);
Expr intern(Op op, Type type, std::vector<Expr> args, int64_t attribute = 0);

/// What interval arithmetic tells of a node, from the bounds of its operands.
Interval infer_bounds(const ExprNode& node);

}  // namespace ingot::ir
