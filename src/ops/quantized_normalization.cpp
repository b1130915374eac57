#include "ops/quantized_normalization.h"

#include <cmath>

#include "ops/quantized_tables.h"
#include "ops/reduction.h"

namespace ingot::ops {
namespace {

constexpr int kInputBits = 5;  // distances from a line's maximum are Q5
constexpr int kSumBits = 12;   // and sums of their exponentials are Q12
constexpr int kSumFraction = 31 - kSumBits;

Expr to_int32(const Expr& x) { return ir::cast(DType::I32, x); }

int last_axis(const Quantized& x) {
  require_min_rank(x.tensor, 1, "the input");
  return x.tensor.rank() - 1;
}

/// What softmax and its logarithm share for 8 bits.
class Exponentials {
 public:
  Exponentials(const Quantized& x, float beta)
      : x_(x.tensor),
        axis_(last_axis(x)),
        multiplier_(Multiplier::of(
            std::min(std::ldexp(double{beta} * x.encoding.scale, 31 - kInputBits), 0x1p31 - 2))),
        reach_(static_cast<int>(std::min(std::ldexp(31.0, 31 - kInputBits - multiplier_.exponent), 255.0))),
        table_(tabulate(x_.graph(), 0,
                        [&](const Expr& distance) {
                          return select(distance <= reach_,
                                        fixed_exp(rescale(-distance, multiplier_), kInputBits), int32(0));
                        })),
        largest_(reduce(x_, ir::Op::Max, {axis_})) {}

  Indices line(const Indices& i) const { return replaced(i, axis_, 0); }
  /// An element less its line's maximum, in Q5.
  Expr exponent(const Indices& i) const {
    return select(distance(i) <= reach_, rescale(-distance(i), multiplier_), ir::lowest(DType::I32));
  }
  /// In Q0.
  Expr operator()(const Indices& i) const {
    return table_({ir::cast(DType::Index, ir::cast(DType::U8, distance(i)))});
  }

  /// Of each line, as an int64 if the lines are so long that an int32 may not do.
  Tensor sums() const {
    const DType dtype = fixed(x_.dim(axis_), "a reduced dimension") < 1 << kSumBits ? DType::I32 : DType::I64;
    return x_.graph().reduce(
        largest_.shape(), ir::Op::Add, {x_.dim(axis_)}, [&](const Indices& i, const Indices& r) {
          return ir::cast(dtype, rounding_shift((*this)(replaced(i, axis_, r[0])), kSumBits));
        });
  }

 private:
  Expr distance(const Indices& i) const { return to_int32(largest_(line(i))) - to_int32(x_(i)); }

  Tensor x_;
  int axis_;
  Multiplier multiplier_;
  int reach_;  ///< the largest distance that counts
  Tensor table_;
  Tensor largest_;
};

Quantized softmax_8(const Quantized& x, float beta, DType dtype) {
  const Exponentials exponentials(x, beta);
  const Tensor sums = exponentials.sums();
  const int result_bits = 8 * size_of(dtype);
  if (result_bits > 8 && sums.dtype() == DType::I64)
    unsupported("a 16-bit softmax of 4096 or more 8-bit numbers");
  // From a sum of 512 on, every 8-bit result rounds to 0.
  const int most_bits = result_bits > 8 ? kSumBits : 9;
  const int64_t largest_sum = (int64_t{1} << (most_bits + kSumFraction)) - 1;
  const auto bounded = [&](const Expr& sum) { return to_int32(clamp(sum, 1 << kSumFraction, largest_sum)); };
  const Tensor whole_bits =
      map(sums, [&](const Expr& sum) { return bit_length(bounded(sum) >> kSumFraction, most_bits); });
  const Tensor reciprocals = map(sums, whole_bits, [&](const Expr& sum, const Expr& bits) {
    return select(sum <= largest_sum, fixed_reciprocal(bounded(sum), bits + kSumFraction), int32(0));
  });
  const Encoding output{dtype, std::ldexp(1.0F, -result_bits), static_cast<int>(ir::range_of(dtype).min)};
  const auto share = [&](const Indices& i) {
    const Indices line = exponentials.line(i);
    return output.stored(
        rescale(exponentials(i), reciprocals(line), int32(0), whole_bits(line) + (30 - result_bits)));
  };
  return {x.tensor.graph().compute(x.tensor.shape(), share), output};
}

// One table has exp from -10 to 0, and another 1 / (1 + x) from 0 to 1.
Quantized softmax_16(const Quantized& x, float beta) {
  constexpr float kSteps = 65535;
  ir::Graph& graph = x.tensor.graph();
  const int axis = last_axis(x);
  require(graph, x.tensor.dim(axis) < 1 << 16, "a 16-bit softmax takes fewer than 65536 numbers");
  const Encoding fraction{DType::I16, 2 / kSteps};
  const Unary exp = interpolated(graph, {DType::I16, 10 / kSteps, 32767}, ir::exp, fraction);
  const Unary inverse = interpolated(
      graph, {DType::I16, 1 / kSteps, -32768}, [](const Expr& real) { return 1 / (1 + real); }, fraction);
  const Multiplier multiplier = Multiplier::of(double{x.encoding.scale} * beta / (10.0 / kSteps));

  const Tensor powers =
      map(x.tensor, reduce(x.tensor, ir::Op::Max, {axis}), [&](const Expr& value, const Expr& largest) {
        return ir::cast(DType::I16, exp(rescale(to_int32(value) - to_int32(largest), multiplier) + 32767));
      });
  const Tensor sums = reduce(powers, ir::Op::Add, {axis}, to_int32);
  const Tensor lengths = map(sums, [](const Expr& sum) { return bit_length(sum >> 14, 17) + 14; });
  const Tensor reciprocals = map(sums, lengths, [&](const Expr& sum, const Expr& bits) {
    return inverse(((((sum << (31 - bits)) >> 13) + 1) >> 1) - (3 << 15));
  });
  const Encoding output{DType::I16, 0x1p-15F};
  const auto share = [&](const Expr& power, const Expr& reciprocal, const Expr& bits) {
    return output.stored((((to_int32(power) * reciprocal) >> (bits - 2)) + 1) >> 1);
  };
  return {map(powers, reciprocals, lengths, share), output};
}

}  // namespace

Quantized quantized_softmax(const Quantized& x, float beta, DType dtype) {
  if (beta < 0) unsupported("a negative beta");
  return is_8_bit(x.encoding.dtype) ? softmax_8(x, beta, dtype) : softmax_16(x, beta);
}

Quantized quantized_log_softmax(const Quantized& x) {
  constexpr int kFraction = 31 - kInputBits;
  const Exponentials exponentials(x, 1);
  const Tensor logarithms = map(exponentials.sums(), [](const Expr& sum) {
    return fixed_log(to_int32(clamp(sum, 1 << kSumFraction, std::numeric_limits<int32_t>::max())));
  });
  const Encoding output{x.encoding.dtype, 0x1p-4F, static_cast<int>(ir::range_of(x.encoding.dtype).max)};
  const auto element = [&](const Indices& i) {
    const Expr exponent =
        max(exponentials.exponent(i), -(17 << kFraction));  // from -16 down, all are the same
    return output.stored(rounding_shift(exponent - logarithms(exponentials.line(i)), kFraction - 4));
  };
  return {x.tensor.graph().compute(x.tensor.shape(), element), output};
}

Quantized quantized_l2_normalize(const Quantized& x) {
  const Encoding& input = x.encoding;
  const Tensor sums = reduce(x.tensor, ir::Op::Add, {last_axis(x)}, [&](const Expr& stored) {
    return input.centered(stored) * input.centered(stored);
  });
  const Tensor significands =
      map(sums, [](const Expr& sum) { return fixed_inverse_sqrt(sum, 31).significand; });
  const Tensor exponents = map(sums, [](const Expr& sum) { return fixed_inverse_sqrt(sum, 31).exponent; });
  const Encoding output{input.dtype, 0x1p-7F, input.dtype == DType::U8 ? 128 : 0};
  const auto element = [&](const Expr& stored, const Expr& significand, const Expr& exponent) {
    const Expr left = max(exponent + 7, input.dtype == DType::U8 ? 7 : 0);
    return output.stored(rescale(input.centered(stored), significand, left, left - exponent - 7));
  };
  return {map(x.tensor, significands, exponents, element), output};
}

}  // namespace ingot::ops
