// Seeded chains of layers with awkward sizes, which reach the corners of the passes and the generators.
#pragma once

#include <random>

#include "ir/evaluate.h"

namespace ingot::driver {

class RandomGraph {
 public:
  /// An `open` one has symbolic dimensions, with or without bounds.
  RandomGraph(unsigned seed, bool open);

  /// A convolutional network of fixed shape, with enough rows for bands.
  static RandomGraph network(unsigned seed);

  ir::Graph graph;
  std::vector<ir::Array> inputs;

 private:
  explicit RandomGraph(unsigned seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  int64_t size(const ir::Expr& dimension) const { return substitute(dimension, sizes_).attribute(); }
  ir::Expr dimension(const std::string& name, int64_t size, bool open);
  Bytes values(ir::DType dtype, const ir::Shape& shape, float scale);
  ir::Tensor constant(const ir::Shape& shape, float scale = 1, ir::DType dtype = ir::DType::F32);
  ir::Tensor input(const ir::Shape& shape);
  /// An earlier tensor of this shape, or a new input.
  ir::Tensor partner(const ir::Shape& shape);

  // Each takes and gives a float32 tensor of rank 4.
  ir::Tensor convolve(const ir::Tensor& x);
  ir::Tensor convolve_integers(const ir::Tensor& x);
  ir::Tensor pool(const ir::Tensor& x);
  ir::Tensor multiply(const ir::Tensor& x);
  ir::Tensor attend(const ir::Tensor& x);
  ir::Tensor map(const ir::Tensor& x);
  ir::Tensor reduce(const ir::Tensor& x);
  ir::Tensor move(const ir::Tensor& x);
  ir::Tensor serial(const ir::Tensor& x);
  ir::Tensor branch(const ir::Tensor& x);
  ir::Tensor repeat(const ir::Tensor& x);
  ir::Tensor any_layer(const ir::Tensor& x);
  /// A convolution that keeps the height and the width.
  ir::Tensor filter(const ir::Tensor& x, const ir::Expr& channels);
  ir::Tensor bypass(const ir::Tensor& x);
  ir::Tensor fork(const ir::Tensor& x);
  ir::Tensor enlarge(const ir::Tensor& x);
  ir::Tensor classify(const ir::Tensor& x);

  std::mt19937 random_;
  std::vector<ir::Tensor> made_;
  ir::Bindings sizes_;  ///< of the symbols, in this run
};

}  // namespace ingot::driver
