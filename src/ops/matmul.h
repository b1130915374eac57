#pragma once

#include "ops/common.h"

namespace ingot::ops {

/// As in NumPy: leading axes broadcast, and a vector is a row on the left and a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

/// As in NumPy, such as "bij,bjk->bik". Operands are contracted in pairs, from the left.
Tensor einsum(std::string equation, const std::vector<Tensor>& operands);

}  // namespace ingot::ops
