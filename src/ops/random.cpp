// The generator is Threefry-2x32 with 20 rounds, from Salmon and others, "Parallel random numbers: as easy as
// 1, 2, 3". It needs only 32-bit additions, rotations and exclusive ors.
#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "ops/movement.h"
#include "ops/reduction.h"

namespace ingot::ops {
namespace {

/// The top bits of a word, as a fraction.
Expr to_unit(DType dtype, const Expr& word) {
  const int bits = dtype == DType::F64 ? 31 : 24;
  return ir::cast(dtype, ir::cast(DType::I32, word >> (32 - bits))) * std::ldexp(1.0, -bits);
}

Tensor draw(ir::Graph& graph, const RandomKey& key, const Shape& shape, const Binary& from_words) {
  require_valid(shape);
  return graph.compute(shape, [&](const Indices& i) {
    const RandomKey words = derive_key(key, ir::flatten(i, shape));
    return from_words(words[0], words[1]);
  });
}

}  // namespace

RandomKey derive_key(const RandomKey& key, const Expr& integer) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20;
  const std::array schedule = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  Expr a = ir::cast(DType::U32, integer) + schedule[0];
  Expr b = schedule[1];
  for (int round = 1; round <= kRounds; ++round) {
    const int bits = kRotations[(round - 1) % kRotations.size()];
    a = a + b;
    b = ((b << bits) | (b >> (32 - bits))) ^ a;
    if (round % 4 != 0) continue;
    a = a + schedule[round / 4 % 3];
    b = b + schedule[(round / 4 + 1) % 3] + round / 4;
  }
  return {a, b};
}

Tensor random_uniform(ir::Graph& graph, const RandomKey& key, DType dtype, const Shape& shape) {
  return draw(graph, key, shape, [&](const Expr& word, const Expr&) { return to_unit(dtype, word); });
}

// Box and Muller's transform.
Tensor random_normal(ir::Graph& graph, const RandomKey& key, DType dtype, const Shape& shape) {
  return draw(graph, key, shape, [&](const Expr& radius, const Expr& angle) {
    return sqrt(log(1 - to_unit(dtype, radius)) * -2) * cos(to_unit(dtype, angle) * (2 * std::numbers::pi));
  });
}

// The class is the number of running totals that a draw has passed.
Tensor random_classes(const RandomKey& key, const Tensor& logits, const Expr& count) {
  require_rank(logits, 2, "the input");
  ir::Graph& graph = logits.graph();
  const Expr last = logits.dim(1) - 1;
  require(graph, last >= 0, "there are no classes");
  const Tensor odds = map(logits, reduce(logits, ir::Op::Max, {1}),
                          [](const Expr& x, const Expr& top) { return exp(x - top); });
  const Tensor totals = cumulative(odds, ir::Op::Add, 1, {});
  const Tensor draws = random_uniform(graph, key, logits.dtype(), {logits.dim(0), count});
  return cast(DType::I64,
              graph.reduce(draws.shape(), ir::Op::Add, {last}, [&](const Indices& i, const Indices& r) {
                return ir::cast(DType::I32, totals({i[0], r[0]}) <= draws(i) * totals({i[0], last}));
              }));
}

}  // namespace ingot::ops
