#include "ops/quantized_elementwise.h"

#include <cmath>

#include "ops/quantized_tables.h"
#include "ops/scalar.h"

namespace ingot::ops {
namespace {

/// Operands of a sum are moved up by this many bits before they take a common scale.
int sum_bits(const Encoding& encoding) { return is_8_bit(encoding.dtype) ? 20 : 15; }

/// `function` takes and gives int32 distances from the zero points.
Tensor map_steps(const Quantized& x, const Encoding& output, const Unary& function) {
  return look_up(x.tensor,
                 [&](const Expr& stored) { return output.stored(function(x.encoding.centered(stored))); });
}

Tensor map_steps(const Quantized& a, const Quantized& b, const Encoding& output, const Binary& function) {
  return map(a.tensor, b.tensor, [&](const Expr& left, const Expr& right) {
    return output.stored(function(a.encoding.centered(left), b.encoding.centered(right)));
  });
}

/// Brings both operands to twice the larger scale, with `bits` more precision, and combines them. The three
/// multipliers are derived in `Real`.
template <class Real>
Tensor combine_aligned(const Quantized& a, const Quantized& b, const Encoding& output, int bits, int degree,
                       const Binary& combine) {
  const Real common = 2 * std::max(a.encoding.scale, b.encoding.scale);
  const Multiplier from_a = Multiplier::of(a.encoding.scale / common);
  const Multiplier from_b = Multiplier::of(b.encoding.scale / common);
  const Multiplier to_output =
      Multiplier::of((degree == 1 ? common : common * common) / std::ldexp(output.scale, degree * bits));
  return map_steps(a, b, output, [&](const Expr& left, const Expr& right) {
    return rescale(combine(rescale(left, from_a, bits), rescale(right, from_b, bits)), to_output);
  });
}

Multiplier product_multiplier(const Quantized& a, const Quantized& b, const Encoding& output) {
  return Multiplier::of(double{a.encoding.scale} * b.encoding.scale / output.scale);
}

/// Applies a function from Q4 to Q0, and keeps `fraction_bits` of its result.
Tensor squash(const Quantized& x, const Unary& function, int fraction_bits, const Encoding& output) {
  const Multiplier to_q4 = Multiplier::of(std::ldexp(double{x.encoding.scale}, 27));
  const auto reach = static_cast<int>(std::min(std::ldexp(15.0, 27 - to_q4.exponent), 256.0));
  return map_steps(x, output, [&](const Expr& steps) {
    const Expr result = rounding_shift(function(rescale(steps, to_q4)), 31 - fraction_bits);
    return select(steps <= -reach, int32(-256), select(steps >= reach, int32(256), result));
  });
}

/// The exponent of a scale that TFLite takes for a power of two.
std::optional<int> exponent_of(float scale) {
  const float exponent = std::log2(scale);
  return std::abs(exponent - std::round(exponent)) < 1e-3F ? std::optional<int>(std::lround(exponent))
                                                           : std::nullopt;
}

bool is_q15(const Encoding& encoding) {
  return encoding.dtype == DType::I16 && exponent_of(encoding.scale) == -15 && encoding.zero_point == 0;
}

/// Applies logistic_16 or tanh_16. Scales from 2^-12 to 2^largest_exact that are nearly powers of two count
/// as such.
Tensor squash_16(const Quantized& x, const Unary& function, int largest_exact, const Encoding& output) {
  const int exponent = exponent_of(x.encoding.scale).value_or(0);
  double factor =
      (exponent >= -12 && exponent <= largest_exact ? std::ldexp(1.0, exponent) : x.encoding.scale) *
      kSquashSteps;
  int bits = 0;
  for (; factor <= 32767.0 / 2 && bits < 30; ++bits) factor *= 2;
  const auto multiplier = static_cast<int>(std::min(factor, 65535.0));
  return map_steps(
      x, output, [&](const Expr& steps) { return function((steps * multiplier + (1 << bits) / 2) >> bits); });
}

// 16-bit arithmetic, held in int32.
Expr times_16(const Expr& x, const Multiplier& multiplier) {
  return (x * multiplier.short_significand() + (1 << 14)) >> 15;
}

Expr saturating_shift_16(const Expr& x, int bits) { return clamp(x << std::min(bits, 15), -32768, 32767); }

}  // namespace

Tensor quantized_add(const Quantized& a, const Quantized& b, const Encoding& output) {
  return combine_aligned<double>(a, b, output, sum_bits(output), 1, std::plus());
}

Tensor quantized_subtract(const Quantized& a, const Quantized& b, const Encoding& output) {
  return combine_aligned<float>(a, b, output, sum_bits(output), 1, std::minus());
}

Tensor quantized_squared_difference(const Quantized& a, const Quantized& b, const Encoding& output) {
  return combine_aligned<double>(
      a, b, output, is_8_bit(output.dtype) ? 7 : 0, 2,
      [](const Expr& left, const Expr& right) { return (left - right) * (left - right); });
}

Tensor quantized_multiply(const Quantized& a, const Quantized& b, const Encoding& output) {
  const Multiplier multiplier = product_multiplier(a, b, output);
  return map_steps(a, b, output,
                   [&](const Expr& left, const Expr& right) { return rescale(left * right, multiplier); });
}

Tensor quantized_divide(const Quantized& a, const Quantized& b, const Encoding& output) {
  if (!is_8_bit(a.encoding.dtype)) unsupported("a division of 16-bit numbers");
  const Multiplier multiplier = Multiplier::of(a.encoding.scale / (b.encoding.scale * output.scale));
  const Tensor reciprocals = tabulate(a.tensor.graph(), 0, [](const Expr& steps) {
    return fixed_reciprocal(max(steps, 1), bit_length(max(steps, 1), 8));
  });
  return map_steps(a, b, output, [&](const Expr& left, const Expr& right) {
    const Expr dividend = select(right < 0, -left, left);
    const Expr divisor = clamp(abs(right), 1, 255);
    const Expr headroom = 31 - bit_length(max(dividend, ~dividend), 8);
    const Expr quotient =
        rescale(dividend, reciprocals({ir::cast(DType::Index, divisor)}), headroom, int32(0));
    const Expr shift = headroom + bit_length(divisor, 8) - (1 + multiplier.exponent);
    return select(shift > 31, int32(0),
                  rescale(quotient, int32(multiplier.significand), int32(0), clamp(shift, 0, 31)));
  });
}

Tensor quantized_prelu(const Quantized& x, const Quantized& slope, const Encoding& output) {
  const Multiplier above = Multiplier::of(double{x.encoding.scale} / output.scale);
  const Multiplier below = product_multiplier(x, slope, output);
  return map_steps(x, slope, output, [&](const Expr& steps, const Expr& factor) {
    return select(steps >= 0, rescale(steps, above), rescale(steps * factor, below));
  });
}

Tensor quantized_compare(const Quantized& a, const Quantized& b, const Binary& compare) {
  const auto aligned = [](const Encoding& encoding, const Expr& stored) {
    const Expr steps = encoding.centered(stored);
    return is_8_bit(encoding.dtype) ? rescale(steps, Multiplier::of(encoding.scale), 8)
                                    : ir::cast(DType::F32, steps) * encoding.scale;
  };
  return map(a.tensor, b.tensor, [&](const Expr& left, const Expr& right) {
    return compare(aligned(a.encoding, left), aligned(b.encoding, right));
  });
}

// TFLite Micro starts each sum at a stored 0, and not at the zero point.
Tensor quantized_total(const std::vector<Quantized>& terms,
                       const std::function<Tensor(const std::vector<Tensor>&)>& add, const Encoding& output) {
  const Encoding& input = terms.at(0).encoding;
  const int bits = sum_bits(input) - 1;
  const Multiplier multiplier = Multiplier::of(input.scale / std::ldexp(double{output.scale}, bits));
  std::vector<Tensor> steps;
  steps.reserve(terms.size());
  for (const Quantized& term : terms)
    steps.push_back(map(term.tensor, [&](const Expr& x) { return input.centered(x); }));
  const Multiplier plain = {multiplier.significand, multiplier.exponent + bits};
  return map(add(steps), [&](const Expr& sum) {
    const Expr total = sum - input.zero_point;
    const Expr has_room = abs(total) < 1 << (31 - bits);  // without it, TFLite Micro overflows
    return output.stored(select(has_room, rescale(total, multiplier, bits), rescale(total, plain)));
  });
}

Tensor convert(const Quantized& x, const Encoding& output) {
  const Multiplier multiplier = Multiplier::of(double{x.encoding.scale} / output.scale);
  return map_steps(x, output, [&](const Expr& steps) { return rescale(steps, multiplier); });
}

Tensor convert_for_concat(const Quantized& x, const Encoding& output) {
  if (x.encoding.same_numbers_as(output)) return x.tensor;
  const float ratio = x.encoding.scale * (1 / output.scale);
  const float offset = static_cast<float>(-x.encoding.zero_point) * ratio;
  return look_up(x.tensor, [&](const Expr& stored) {
    return output.stored(round_to_steps(ir::cast(DType::F32, stored) * ratio + offset));
  });
}

Tensor quantized_relu(const Quantized& x, const Encoding& output) {
  const Multiplier multiplier = Multiplier::of(x.encoding.scale / output.scale);
  return map_steps(x, output, [&](const Expr& steps) { return rescale(steps, multiplier); });
}

Tensor quantized_leaky_relu(const Quantized& x, float slope, const Encoding& output) {
  const Multiplier above = Multiplier::of(x.encoding.scale / output.scale);
  const Multiplier below = Multiplier::of(x.encoding.scale * std::abs(slope) / output.scale);
  return map_steps(x, output, [&](const Expr& steps) {
    return select(steps >= 0, rescale(steps, above), rescale(steps, below) * (slope < 0 ? -1 : 1));
  });
}

Tensor quantized_abs(const Quantized& x, const Encoding& output) {
  const Multiplier multiplier = Multiplier::of(x.encoding.scale / output.scale);
  return map_steps(x, output, [&](const Expr& steps) { return rescale(abs(steps), multiplier); });
}

Tensor quantized_sqrt(const Quantized& x, const Encoding& output) {
  return map_steps(x, output, [&](const Expr& steps) {
    return round_to_steps(floor(sqrt(ir::cast(DType::F32, max(steps, 0)) * x.encoding.scale) / output.scale));
  });
}

Tensor quantized_inverse_sqrt(const Quantized& x, const Encoding& output) {
  if (!is_8_bit(x.encoding.dtype))
    return quantized_function(x, [](const Expr& real) { return 1 / sqrt(max(real, 0)); }, output);
  const Multiplier multiplier = Multiplier::of(0x1p-20 / (std::sqrt(x.encoding.scale) * output.scale));
  return map_steps(x, output, [&](const Expr& steps) {
    const auto [significand, exponent] = fixed_inverse_sqrt(max(steps, 1), 8);
    return select(steps > 0, rescale(rescale(int32(1), significand, exponent + 20, int32(0)), multiplier),
                  int32(256));
  });
}

// x * gate, where the gate rises from 0 to 1 as x goes from -3 to 3. It is all done in 16 bits.
Tensor quantized_hard_swish(const Quantized& x, const Encoding& output) {
  if (!is_8_bit(x.encoding.dtype)) return quantized_function(x, hard_swish, output);
  const float fine_scale = x.encoding.scale / 128;
  const Multiplier to_output = Multiplier::of(fine_scale / output.scale);
  const Multiplier to_gate = Multiplier::of(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0) unsupported("an output scale that is under 1/128 of the input's");
  return map_steps(x, output, [&](const Expr& steps) {
    const Expr fine = steps << 7;
    const Expr centered_gate =
        to_gate.exponent > 0
            ? saturating_shift_16(times_16(saturating_shift_16(fine, to_gate.exponent - 1), to_gate), 1)
            : rounding_shift(times_16(fine, to_gate), to_gate.right_shift());
    const Expr gate = (centered_gate + (1 << 15)) >> 1;
    return rounding_shift(gate * times_16(fine, to_output) / (1 << 15), to_output.right_shift());
  });
}

Tensor quantized_logistic(const Quantized& x, const Encoding& output) {
  if (output.same_numbers_as({DType::I8, 0x1p-8F, -128})) return squash(x, fixed_logistic, 8, output);
  if (is_q15(output)) return squash_16(x, logistic_16(x.tensor.graph()), -12, output);
  return quantized_function(x, ir::sigmoid, output);
}

Tensor quantized_tanh(const Quantized& x, const Encoding& output) {
  if (output.same_numbers_as({DType::I8, 0x1p-7F, 0})) return squash(x, fixed_tanh, 7, output);
  if (is_q15(output)) return squash_16(x, tanh_16(x.tensor.graph()), -11, output);
  return quantized_function(x, ir::tanh, output);
}

Tensor quantized_function(const Quantized& x, const Unary& function, const Encoding& output) {
  if (x.encoding.dtype == DType::I16) {
    const Unary table = interpolated(x.tensor.graph(), x.encoding, function, output);
    return map(x.tensor,
               [&](const Expr& stored) { return output.stored(table(ir::cast(DType::I32, stored))); });
  }
  return map_steps(x, output, [&](const Expr& steps) {
    return round_to_steps(function(ir::cast(DType::F32, steps) * x.encoding.scale) * (1 / output.scale));
  });
}

}  // namespace ingot::ops
