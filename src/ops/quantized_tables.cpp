#include "ops/quantized_tables.h"

#include <cmath>

#include "ir/evaluate.h"

namespace ingot::ops {
namespace {

constexpr int kLowest = -32768;
constexpr int kHighest = 32767;

/// `base` and `rise` of the piece of a table that starts at an int32 position.
struct Piece {
  Expr base;
  Expr rise;

  Piece(const Tensor& table, const Expr& position) {
    const Expr at = ir::cast(DType::Index, position);
    base = ir::cast(DType::I32, table({at}));
    rise = ir::cast(DType::I32, table({at + 1})) - base;
  }
};

/// 2^16 / (1 + e^-x) in steps of 1/24, as TFLite has it.
Tensor logistic_table(ir::Graph& graph) {
  // Its entries are not all the nearest: these are one higher, which brings the lines closer to the curve.
  constexpr uint8_t kRaised[] = {4,  8,  12, 14, 15, 16, 17, 19, 20,  21,  22,  25,  27,  28, 29,
                                 30, 31, 33, 34, 35, 37, 39, 40, 41,  43,  44,  45,  46,  49, 50,
                                 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255};
  std::vector<uint16_t> entries(256);
  for (int k = 0; k < 256; ++k) entries[k] = std::lround(65536 / (1 + std::exp(-k / 24.0)));
  for (const int k : kRaised) ++entries[k];
  return graph.constant(DType::U16, {256}, Bytes::own(std::move(entries)));
}

/// The table at |x| / 2^bits, times 2^bits.
Expr logistic_of_size(const Tensor& table, const Expr& x, int bits, int beyond) {
  const Expr size = abs(x);
  const Piece piece(table, clamp(size >> bits, 0, 254));
  return select(size >> bits >= 255, int32(beyond),
                (piece.base << bits) + (size & ((1 << bits) - 1)) * piece.rise);
}

}  // namespace

// An entry is moved by half of the error that its line would have in the middle.
Unary interpolated(ir::Graph& graph, const Encoding& input, const Unary& function, const Encoding& output) {
  constexpr int kPieces = 512;
  const auto real = [](const Encoding& encoding, int stored) {
    return encoding.scale * static_cast<float>(stored - encoding.zero_point);
  };
  const float first = real(input, kLowest);
  const float last = real(input, kHighest);
  const float step = (last - first) / kPieces;
  const float steps_in_one = 65536 / (real(output, kHighest) - real(output, kLowest));
  const auto steps = [&](const Expr& x) {
    const Expr y = function(x) * steps_in_one;
    return select(abs(y) < ir::highest(DType::F32), y, clamp(y, kLowest, kHighest));
  };
  const auto rounded = [](const Expr& x) { return ir::cast(DType::F32, round_to_steps(x)); };
  const Tensor formula = graph.compute({kPieces + 1}, [&](const Indices& i) {
    const Expr start = ir::cast(DType::F32, i[0]) * step + first;
    const Expr sample = rounded(steps(start));
    const Expr line = rounded((steps(ir::cast(DType::F32, i[0] + 1) * step + first) + sample) / 2);
    const Expr error = line - rounded(steps(start + step / 2));
    const Expr end = rounded(steps(ir::float_const(DType::F32, last)));
    return ir::cast(DType::I16, select(i[0] < kPieces, sample - rounded(error / 2), end));
  });
  const Tensor table = graph.constant(DType::I16, formula.shape(), ir::evaluate_node(graph, formula.node()));
  return [table](const Expr& x) {
    const Expr bounded = clamp(x, kLowest, kHighest);
    const Piece piece(table, (bounded >> 7) + kPieces / 2);
    return piece.base + ((piece.rise * (bounded & 127) + 64) >> 7);
  };
}

Unary logistic_16(ir::Graph& graph) {
  return [table = logistic_table(graph)](const Expr& x) {
    const Expr upper = logistic_of_size(table, x, 9, kHighest << 10);
    return select(x >= 0, upper + (1 << 9), (1 << 25) + (1 << 9) - 1 - upper) >> 10;
  };
}

// tanh(x) = 2 * logistic(2x) - 1
Unary tanh_16(ir::Graph& graph) {
  return [table = logistic_table(graph)](const Expr& x) {
    const Expr upper = logistic_of_size(table, x, 8, 0xFFFF << 8) - (1 << 23);
    return select(x >= 0, upper + (1 << 7), (1 << 7) - 1 - upper) >> 8;
  };
}

Expr to_squash_steps(const Expr& x, int exponent) {
  const int bits = exponent + 12;
  return bits >= 0 ? x * (3 << std::min(bits, 14))
                   : (x * 3 + (1 << std::min(-bits - 1, 29))) >> std::min(-bits, 30);
}

}  // namespace ingot::ops
