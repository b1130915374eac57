// Rewrites what a target has no instruction for, so that emitters only spell what is left and generated code
// calls no library. Afterwards:
//   - There is no Exp, Log, Sigmoid, Tanh, Erf, Sin, Cos, Pow, RoundingShift, SaturatingCast or Within, and
//   no
//     Fma, Floor, Ceil, Round or Sqrt that the target lacks. C keeps Fma and RoundingHighMul, for its prelude
//     to spell by the core; only Helium's vectors keep DoublingHighMul.
//   - float16 and bfloat16 are only moved, selected and bitcast, so they can be held as 16-bit integers.
//     With mixed precision there are also Dots of bfloat16, and Casts to it.
//   - Outside Index arithmetic, no Div or Rem divides by zero or overflows, and shift counts are in range.
//   - The operand of a Cast from a float to an integer is a number that the integer type can hold, and
//     there is no Cast from a float to Bool or Index.
// Results depend on each float operation being rounded as written: emitters must not reassociate them.
#pragma once

#include "ir/loops.h"
#include "target/target.h"

namespace ingot::emit {

/// The instructions that not every target has.
struct Capabilities {
  bool fma = false;
  bool rounding = false;  ///< Floor, Ceil and Round
  bool sqrt = false;
  bool bfloat16 = false;  ///< rounding a vector of float32 to it, with denormals as zero
  bool is_c = false;
  int x86_lanes = 0;  ///< of int32, in the widest register that multiplies integers
  bool permutes_bytes = false;

  static Capabilities of(const target::Target& target);
};

ir::Expr legalize(const ir::Expr& expr, const target::Target& target);
void legalize(ir::Function& function, const target::Target& target);

}  // namespace ingot::emit
