#include "ops/unpooling.h"

#include "ops/scalar.h"

namespace ingot::ops {

Tensor positions_of_largest(const Tensor& x, const Tensor& largest, const Window& window) {
  const Shape sizes = part(x.shape(), 1, x.rank() - 1);
  require(x.graph(), ir::element_count(sizes) <= kMaxDimension, "the image is too large");
  const Expr nowhere = ir::highest(DType::I32);
  return x.graph().reduce(
      largest.shape(), ir::Op::Min, window_sizes(window), [&](const Indices& i, const Indices& r) {
        const Indices at = covered(window, i, r, i.back());
        const Expr position = ir::cast(DType::I32, ir::flatten(tail(at, 1), sizes));
        return select(ir::in_bounds(at, x.shape()),
                      select(equal(x(at), largest(i)) | is_nan(x(at)), position, nowhere), nowhere);
      });
}

// A pixel looks only at the windows that can reach it: those of the last few strides.
Tensor overlap_add(const Tensor& windows, const Shape& sizes, const Window& window) {
  ir::Graph& graph = windows.graph();
  const Shape shape = join({{windows.dim(0)}, sizes, {windows.dim(1)}});
  require_valid(shape);
  const Expr zero = ir::int_const(windows.dtype(), 0);
  const Shape counts = tail(
      window_positions(
          graph.compute(shape, [&](const Indices&) { return ir::int_const(windows.dtype(), 0); }), window),
      1);
  require_shape(windows,
                {shape[0], shape.back(), ir::element_count(window_sizes(window)), ir::element_count(counts)},
                "the tensor of windows");
  Shape reach;
  for (const WindowAxis& axis : window) reach.push_back(ir::ceil_div(axis.span(), axis.stride));
  return graph.reduce(shape, ir::Op::Add, reach, [&](const Indices& i, const Indices& r) {
    Indices tap;
    Indices position;
    Expr is_tap = ir::bool_const(true);
    for (size_t k = 0; k < window.size(); ++k) {
      const Expr padded = i[k + 1] + window[k].pad_before;
      const Expr offset = padded % window[k].stride + r[k] * window[k].stride;
      position.push_back(padded / window[k].stride - r[k]);
      tap.push_back(offset / window[k].dilation);
      is_tap = is_tap & equal(offset % window[k].dilation, 0) & (offset < window[k].span());
    }
    return select(
        is_tap & ir::in_bounds(position, counts),
        windows({i[0], i.back(), ir::flatten(tap, window_sizes(window)), ir::flatten(position, counts)}),
        zero);
  });
}

}  // namespace ingot::ops
