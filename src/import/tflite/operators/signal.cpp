// Spectra. A complex number travels as a uint64, with its real part in the low half.
#include "import/tflite/operators.h"
#include "ops/fourier.h"
#include "ops/movement.h"

namespace ingot::import::tflite {
namespace {

Tensor real_fourier_transform(const Layer& layer) {
  const Tensor& x = layer.floats();
  const Shape lengths = layer.dimensions(1);
  ops::require_min_rank(x, 2, "the input");
  if (lengths.size() != 2) refuse("it has {} lengths, but needs two", lengths.size());
  const Tensor rows = ops::fourier_transform(ops::unsqueeze(x, {x.rank()}), x.rank() - 1,
                                             {.length = lengths[1], .one_sided = true});
  const Tensor parts = lengths[0].is(1) ? ops::slice(rows, x.rank() - 2, 0, 1)
                                        : ops::fourier_transform(rows, x.rank() - 2, {lengths[0]});
  return x.graph().compute(ops::part(parts.shape(), 0, x.rank()), [&](const ir::Indices& i) {
    const auto bits = [&](int part) {
      return ir::cast(DType::U64, ir::bitcast(DType::U32, parts(ops::join({i, {part}}))));
    };
    return bits(0) | bits(1) << 32;
  });
}

Operator of_parts(const ops::Binary& function) {
  return [=](const Layer& layer) {
    const auto real = [](const Expr& bits) { return ir::bitcast(DType::F32, ir::cast(DType::U32, bits)); };
    return ops::map(layer.input(0, {DType::U64}),
                    [&](const Expr& bits) { return function(real(bits), real(bits >> 32)); });
  };
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"COMPLEX_ABS", of_parts([](const Expr& a, const Expr& b) { return sqrt(a * a + b * b); })},
      {"IMAG", of_parts([](const Expr&, const Expr& imaginary) { return imaginary; })},
      {"REAL", of_parts([](const Expr& real, const Expr&) { return real; })},
      {"RFFT2D", real_fourier_transform},
  };
}

}  // namespace ingot::import::tflite
