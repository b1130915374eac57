// x86 multiplies 32-bit lanes slowly and in full only every second one, and LLVM finds neither way round
// that.
#include <vector>

#include "emit/math.h"

namespace ingot::emit {

using ir::DType;
using ir::Expr;
using ir::Op;

namespace {

Expr as(DType dtype, const Expr& x) {
  return make(Op::Bitcast, {dtype, x.lanes() * size_of(x.dtype()) / size_of(dtype)}, {x});
}

}  // namespace

Expr high_mul_by_pairs(const Expr& a, const Expr& b) {
  const auto rounded = [&](int lift) {
    const auto half = [&](const Expr& x) { return (as(DType::I64, x) << lift) >> 32; };
    return as(DType::I32, half(a) * half(b) + (int64_t{1} << 31));
  };
  std::vector<int> upper_halves(a.lanes());
  for (int lane = 0; lane < a.lanes(); ++lane)
    upper_halves[lane] = lane % 2 == 0 ? lane + 1 : a.lanes() + lane;
  return ir::shuffle(rounded(32), rounded(0), upper_halves);
}

Expr multiply_as_halves(const Expr& product) {
  const auto is_short = [](const Expr& x) {
    return !x.is_const() && range_of(DType::I16).contains(x.bounds());
  };
  const Expr& a = product.arg(0);
  const Expr& b = product.arg(1);
  if (!is_short(a) || !is_short(b)) return product;
  // The upper halves must add nothing.
  const Expr masked = a.bounds().min >= 0 || b.bounds().min >= 0 ? b : b & 0xffff;
  return make(Op::Dot, product.type(),
              {ir::int_const(product.type(), 0), as(DType::I16, a), as(DType::I16, masked)});
}

}  // namespace ingot::emit
