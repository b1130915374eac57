// What each opcode means, stated once for the simplifier and the evaluator.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace ingot::ir {

/// Any scalar: an integer extended to 64 bits, or the bits of a float widened to double.
using Cell = int64_t;

/// Whether `compute_cells` knows the opcode: those that work on each lane alone and touch no memory.
constexpr bool is_lanewise(Op op) { return op > Op::Var && op < Op::Read; }

/// out[i] = op(operands[0][i], ...). `from` is the type of the first operand.
void compute_cells(Op op, DType from, DType to, const std::array<const Cell*, 3>& operands,
                   std::span<Cell> out);

/// out[i] = elements[positions[i]], or zero where that is out of bounds.
void load_cells(DType dtype, std::span<const std::byte> elements, const Cell* positions, std::span<Cell> out);
void store_cells(DType dtype, std::span<const Cell> cells, std::byte* elements);

/// `divisor` is not zero.
constexpr int64_t floor_divide(int64_t value, int64_t divisor) {
  const int64_t quotient = value / divisor;
  return value % divisor != 0 && (value < 0) != (divisor < 0) ? quotient - 1 : quotient;
}

}  // namespace ingot::ir
