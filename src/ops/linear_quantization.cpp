#include "ops/linear_quantization.h"

#include "ops/movement.h"
#include "ops/narrow.h"
#include "ops/reduction.h"

namespace ingot::ops {
namespace {

Expr single(const Expr& x) { return ir::cast(DType::F32, decode(x)); }

/// An element of a parameter. Unlike `broadcast_to`, this shows which axes it does not vary along.
Expr parameter_at(const Tensor& parameter, const Tensor& x, const Indices& i) {
  if (!parameter.defined()) return ir::int_const(DType::I32, 0);
  broadcast_to(parameter, x.shape());  // for its checks
  return decode(parameter(broadcast_indices(x.graph(), i, parameter.shape(), x.shape())));
}

void require_zero_point(const Tensor& zero_point, DType dtype) {
  if (zero_point.defined() && zero_point.dtype() != dtype)
    refuse("the zero point is {}, but the codes are {}", name_of(zero_point.dtype()), name_of(dtype));
}

void require_codes(DType dtype, int most_bytes) {
  if (!is_narrow(dtype) && (!is_integer(dtype) || size_of(dtype) > most_bytes))
    unsupported("quantisation to {}", name_of(dtype));
}

Expr centered(const Tensor& codes, const Tensor& zero_point, const Indices& i) {
  const DType dtype = is_float(codes.dtype()) ? DType::F32 : DType::I32;
  return ir::cast(dtype, codes(i)) - ir::cast(dtype, parameter_at(zero_point, codes, i));
}

}  // namespace

Tensor spread(const Tensor& parameter, const Tensor& x, int64_t axis, int64_t block) {
  if (block < 0) refuse("the block size is {}, but must not be negative", block);
  if (!parameter.defined()) return parameter;
  if (ir::element_count(parameter.shape()).is(1)) return reshape(parameter, {});
  const int along = to_axis(axis, x.rank());
  if (block == 0) {
    require_shape(parameter, {x.dim(along)}, "a list of scales or zero points");
    return unsqueeze(parameter, axis_range(1, x.rank() - along));
  }
  require_shape(parameter, replaced(x.shape(), along, ceil_div(x.dim(along), block)),
                "a tensor of scales or zero points");
  return x.graph().compute(x.shape(),
                           [&](const Indices& i) { return parameter(replaced(i, along, i[along] / block)); });
}

Tensor quantize_linear(const Tensor& x, const Scaling& scaling, const Quantizing& how) {
  require_codes(how.to, 2);
  require_zero_point(scaling.zero_point, how.to);
  if (!is_float(how.precision)) refuse("it cannot divide in {}", name_of(how.precision));
  const auto rounded = [&](const Expr& value) {
    return ir::cast(is_half(how.precision) ? DType::F32 : how.precision, ir::cast(how.precision, value));
  };
  return x.graph().compute(x.shape(), [&](const Indices& i) {
    const Expr steps = rounded(rounded(decode(x(i))) / rounded(parameter_at(scaling.scale, x, i)));
    const Expr zero_point = ir::cast(steps.dtype(), parameter_at(scaling.zero_point, x, i));
    if (!is_narrow(how.to)) return ir::cast(how.to, round(steps) + zero_point);  // which saturates
    const std::optional<ir::Interval> range = narrow_range(how.to);
    return encode(how.to,
                  range ? clamp(round(steps) + zero_point, range->min, range->max) : steps + zero_point,
                  {.saturate = how.saturate});
  });
}

Tensor dequantize_linear(const Tensor& codes, const Scaling& scaling) {
  require_codes(codes.dtype(), 4);
  require_zero_point(scaling.zero_point, codes.dtype());
  const Tensor numbers = widened(codes);
  return codes.graph().compute(codes.shape(), [&](const Indices& i) {
    return single(centered(numbers, scaling.zero_point, i)) * single(parameter_at(scaling.scale, codes, i));
  });
}

Tensor center(const Tensor& codes, const Tensor& zero_point) {
  require_zero_point(zero_point, codes.dtype());
  return codes.graph().compute(codes.shape(),
                               [&](const Indices& i) { return centered(codes, zero_point, i); });
}

Scaling scaling_to_fit(const Tensor& x) {
  const auto end = [&](ir::Op extreme) {
    return map(reshape(reduce(x, extreme, axis_range(0, x.rank())), {}),
               [&](const Expr& value) { return ir::apply(extreme, {value, 0}); });
  };
  const Tensor least = end(ir::Op::Min);
  const Tensor scale = map(least, end(ir::Op::Max), [](const Expr& low, const Expr& high) {
    return select(equal(low, high), 1, (high - low) / 255);
  });
  return {scale, map(least, scale, [](const Expr& low, const Expr& step) {
            return ir::cast(DType::U8, round(-low / step));
          })};
}

Tensor unpack_bits(const Tensor& bytes, int64_t bits, const Expr& count) {
  if (bits != 2 && bits != 4 && bits != 8) unsupported("a width of {} bits", bits);
  if (bytes.dtype() != DType::U8) refuse("packed fields are {}, but must be uint8", name_of(bytes.dtype()));
  require_min_rank(bytes, 1, "a packed tensor");
  const int last = bytes.rank() - 1;
  const int64_t fields = 8 / bits;
  require(bytes.graph(), count <= bytes.dim(last) * fields, "a packed tensor is too short");
  return bytes.graph().compute(replaced(bytes.shape(), last, count), [&](const Indices& i) {
    const Expr shift = ir::cast(DType::U8, i[last] % fields * bits);
    return (bytes(replaced(i, last, i[last] / fields)) >> shift) & ((1 << bits) - 1);
  });
}

}  // namespace ingot::ops
