// A short transform is a matmul. A longer one of length a * b is Cooley and Tukey's: b transforms of length
// a, a rotation of each result, and a transforms of length b. With a radix of up to 32 that is more
// arithmetic than butterflies need, but it runs on the matmul kernels, which more than makes up for it. A
// length that is open, or has no small factor, goes to a loop that factors it at run time.
//
// Inside this file, tensors are [rows, parts, length].
#include "ops/fourier.h"

#include <numbers>

#include "ir/kernel_builder.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot::ops {
namespace {

constexpr int64_t kLargestRadix = 32;
constexpr int64_t kAlwaysMatmul = 64;
constexpr int64_t kLongestMatmul = 128;

/// What part `from` of a number adds to part `to` of its product with exp(-2 pi i * steps / length).
Expr rotation(DType dtype, const Expr& from, const Expr& to, const Expr& steps, const Expr& length) {
  // The four entries are cosines, a quarter turn apart.
  const Expr quarters = (4 * steps + (to - from) * length) % (4 * length);
  const Expr cosine =
      cos(ir::cast(DType::F64, quarters) / ir::cast(DType::F64, length) * (std::numbers::pi / 2));
  return ir::cast(dtype, select(equal(quarters % length, 0), round(cosine), cosine));
}

Tensor by_matmul(const Tensor& x, const Expr& bins) {
  const Expr& length = x.dim(2);
  const Tensor matrix = x.graph().compute({x.dim(1), length, 2, bins}, [&](const Indices& i) {
    return rotation(x.dtype(), i[0], i[2], i[1] * i[3], length);
  });
  const Expr depth = x.dim(1) * length;
  return reshape(matmul(reshape(x, {x.dim(0), depth}), reshape(matrix, {depth, 2 * bins})),
                 {x.dim(0), 2, bins});
}

/// Stockham's order: before each pass, element k * rest + r is frequency k of the signal's every rest-th
/// sample from r on.
Tensor by_loops(const Tensor& x) {
  const Expr& length = x.dim(2);
  const Tensor roots = x.graph().compute(
      {2, length}, [&](const Indices& i) { return rotation(x.dtype(), 0, i[0], i[1], length); });
  const Expr zero = ir::int_const(x.dtype(), 0);
  ir::KernelBuilder kernel(x.graph(), x.dtype(), {x.dim(0), 2, length});
  kernel.for_each_row([&](const Expr& row) {
    const ir::Cells next = kernel.output().row(row);
    const ir::Cells last = kernel.scratch(x.dtype(), kernel.output().shape).row(row);
    kernel.range("j", 0, length, [&](const Expr& j) {
      kernel.store(next, {0, j}, x({row, 0, j}));
      kernel.store(next, {1, j}, x.dim(1).is(1) ? zero : x({row, 1, j}));
    });
    const Expr rest = kernel.mutable_variable("rest", length);
    const Expr radix = kernel.mutable_variable("radix", 2);
    kernel.repeat_while(rest > 1, length, [&] {
      kernel.repeat_while(not_equal(rest % radix, 0), length, [&] { kernel.assign(radix, radix + 1); });
      kernel.loops("j", last.shape, [&](const Indices& j) { kernel.store(last, j, next(j)); });
      kernel.assign(rest, rest / radix);
      kernel.range("j", 0, length, [&](const Expr& j) {
        const Expr step = kernel.let("step", j - j % rest);
        const Expr first = kernel.let("first", step % (length / radix) * radix + j % rest);
        const Expr turn = kernel.mutable_variable("turn", 0);
        const Expr real = kernel.mutable_variable("real", zero);
        const Expr imaginary = kernel.mutable_variable("imaginary", zero);
        kernel.range("k", 0, radix, [&](const Expr& k) {
          const Expr at = kernel.let("at", first + k * rest);
          kernel.assign(real, real + last({0, at}) * roots({0, turn}) - last({1, at}) * roots({1, turn}));
          kernel.assign(imaginary,
                        imaginary + last({0, at}) * roots({1, turn}) + last({1, at}) * roots({0, turn}));
          kernel.assign(turn, select(turn + step < length, turn + step, turn + step - length));
        });
        kernel.store(next, {0, j}, real);
        kernel.store(next, {1, j}, imaginary);
      });
    });
  });
  return kernel.build("fourier");
}

/// At least the first `bins` frequencies.
Tensor transform(const Tensor& x, const Expr& bins) {
  if (!x.dim(2).is_const()) return by_loops(x);
  const int64_t length = x.dim(2).attribute();
  int64_t radix = kLargestRadix;
  while (radix > 1 && (length % radix != 0 || radix * radix > 2 * length)) --radix;
  if (length <= kAlwaysMatmul || (radix == 1 && length <= kLongestMatmul)) return by_matmul(x, bins);
  if (radix == 1) return by_loops(x);

  ir::Graph& graph = x.graph();
  const Expr& rows = x.dim(0);
  const int64_t rest = length / radix;
  const Tensor strided = transpose(reshape(x, {rows, x.dim(1), radix, rest}), {0, 3, 1, 2});
  const Tensor first =
      reshape(by_matmul(reshape(strided, {rows * rest, x.dim(1), radix}), radix), {rows, rest, 2, radix});
  const Tensor factors = graph.compute({2, rest, 2, radix}, [&](const Indices& i) {
    return rotation(x.dtype(), i[0], i[2], i[1] * i[3], length);
  });
  const Tensor rotated = graph.compute(first.shape(), [&](const Indices& i) {
    const auto share = [&](int from) { return first(replaced(i, 2, from)) * factors(replaced(i, 0, from)); };
    return share(0) + share(1);
  });
  const Tensor second =
      transform(reshape(transpose(rotated, {0, 3, 2, 1}), {rows * radix, 2, rest}), ceil_div(bins, radix));
  return graph.compute({rows, 2, second.dim(2) * radix}, [&](const Indices& i) {
    return second({i[0] * radix + i[2] % radix, i[1], i[2] / radix});
  });
}

}  // namespace

Tensor fourier_transform(const Tensor& x, int axis, const Fourier& how) {
  ir::Graph& graph = x.graph();
  const int parts = x.rank() - 1;
  if (axis >= parts || (!x.dim(parts).is(1) && !x.dim(parts).is(2)))
    refuse("shape {} needs a last axis of 1 or 2, after the one that is transformed",
           ir::to_string(x.shape()));
  const Expr& length = how.length;
  require(graph, length > 0, "the length of the transform is not positive");
  require_valid(replaced(x.shape(), axis, length));
  const Shape outer = replaced(part(x.shape(), 0, parts), axis, 1);
  // The inverse is the conjugate of the transform of the conjugate.
  const auto conjugate = [](const Expr& value, const Expr& part, const Expr& wanted) {
    return select(wanted & equal(part, 1), -value, value);
  };
  const Tensor signal =
      graph.compute({ir::element_count(outer), x.dim(parts), length}, [&](const Indices& i) {
        const Expr is_mirrored = ir::bool_const(how.inverse && how.one_sided) & (i[2] > length / 2);
        const Indices at =
            replaced(ir::unflatten(i[0], outer), axis, select(is_mirrored, length - i[2], i[2]));
        const Expr value = select(at[axis] < x.dim(axis), x(join({at, {i[1]}})), ir::int_const(x.dtype(), 0));
        return conjugate(value, i[1], ir::bool_const(how.inverse) & ~is_mirrored);
      });
  const Expr bins = how.one_sided && !how.inverse ? length / 2 + 1 : length;
  const Tensor spectrum = transform(signal, bins);
  const Shape shape = join({replaced(outer, axis, bins), {how.one_sided && how.inverse ? 1 : 2}});
  return graph.compute(shape, [&](const Indices& i) {
    const Expr value = spectrum({ir::flatten(replaced(i, axis, 0), outer), i[parts], i[axis]});
    return how.inverse ? conjugate(value, i[parts], ir::bool_const(true)) / ir::cast(x.dtype(), length)
                       : value;
  });
}

}  // namespace ingot::ops
