// Seeded chains of layers with awkward sizes, which reach the corners of the passes and the generators.
#pragma once

#include <random>

#include "ir/graph.h"

namespace ingot::driver {

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed);

  ir::Graph graph;
  std::vector<Bytes> inputs;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[random_() % choices.size()];
  }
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
  ir::Tensor map(const ir::Tensor& x);
  ir::Tensor reduce(const ir::Tensor& x);
  ir::Tensor move(const ir::Tensor& x);

  std::mt19937 random_;
  std::vector<ir::Tensor> made_;
};

}  // namespace ingot::driver
