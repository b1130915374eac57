#pragma once

#include "passes/linear_form.h"
#include "target/target.h"

namespace ingot::passes {

/// The 8-bit code round(steps) + zero_point, computed from the codes of `steps` with no division, and with no
/// floats in software. The result is undefined if the form is better left as it is.
ir::Expr requantize(const LinearForm& steps, int64_t zero_point, ir::DType to,
                    const Coefficients& coefficients, const target::Target& target);

}  // namespace ingot::passes
