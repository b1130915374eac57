// The shapes of real networks: skip connections, branches that join, upsampling, and heads.
#include <cmath>

#include "driver/random_graph.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace ingot::driver {

using namespace ir;

RandomGraph RandomGraph::network(unsigned seed) {
  constexpr int64_t kMostElements = 12000;
  constexpr std::array kLayers = {&RandomGraph::convolve, &RandomGraph::convolve, &RandomGraph::convolve,
                                  &RandomGraph::pool,     &RandomGraph::bypass,   &RandomGraph::bypass,
                                  &RandomGraph::fork,     &RandomGraph::enlarge,  &RandomGraph::map,
                                  &RandomGraph::any_layer};
  RandomGraph made(seed);
  Shape shape = {made.one_of({1, 1, 1, 1, 2}), made.between(12, 40), made.between(3, 9),
                 made.one_of({1, 3, 8})};
  if (made.between(0, 3) == 0) shape[2] = 1;
  if (made.between(0, 3) == 0) std::swap(shape[1], shape[2]);
  Tensor x = made.between(0, 2) == 0
                 ? ops::to_channels_last(made.input({shape[0], shape[3], shape[1], shape[2]}))
                 : made.input(shape);
  if (made.between(0, 3) == 0) x = made.convolve_integers(x);
  for (int64_t layer = 0, layers = made.between(3, 7); layer < layers; ++layer) {
    made.graph.current_layers = {"layer" + std::to_string(layer)};
    const Tensor next = (made.*kLayers[made.random_() % kLayers.size()])(x);
    if (!static_shape(next.shape()) || made.size(element_count(next.shape())) > kMostElements) continue;
    x = made.made_.emplace_back(next);
    if (made.between(0, 15) == 0) made.graph.outputs.push_back({"early", x.id(), {}});
  }
  made.graph.outputs.push_back({"last", made.classify(x).id(), {}});
  return made;
}

Tensor RandomGraph::filter(const Tensor& x, const Expr& channels) {
  ops::Window window(2);
  for (ops::WindowAxis& along : window) {
    along = {one_of({1, 2, 3, 3, 5}), 1, one_of({1, 1, 2})};
    along.pad_evenly(along.span() - 1, between(0, 1) == 0);
  }
  const int64_t groups = channels == x.dim(3) && between(0, 1) == 0 ? size(channels) : 1;
  const Shape shape = {channels, window[0].size, window[1].size, x.dim(3) / groups};
  const auto terms = static_cast<float>(size(element_count(shape) / channels));
  return ops::convolution(x, constant(shape, 2 / std::sqrt(terms)), window, groups);
}

Tensor RandomGraph::bypass(const Tensor& x) {
  if (between(0, 2) != 0) return ops::map(filter(filter(x, one_of({4, 12})), x.dim(3)), x, std::plus());
  const auto halve = [&](const Tensor& source) {
    return ops::convolution(source, constant({6, 1, 1, source.dim(3)}, 0.3F), ops::Window(2, {1, 2}), 1);
  };
  const Tensor trunk = filter(halve(filter(x, 8)), 6);
  return ops::map(trunk, halve(x), std::plus());
}

Tensor RandomGraph::fork(const Tensor& x) {
  const Tensor left = filter(x, one_of({1, 4, 5}));
  const Tensor right = filter(filter(between(0, 2) == 0 ? left : x, 16), 3);
  return ops::concat({left, between(0, 1) == 0 ? right : ops::concat({x, right}, 3)}, 3);
}

Tensor RandomGraph::enlarge(const Tensor& x) {
  const int64_t choice = between(0, 3);
  if (choice == 0)
    return ops::transposed_convolution(x, constant({x.dim(3), 3, 2, 4}, 0.3F), {{3, 2}, {2, 1}}, 1);
  if (choice == 1) {
    const Shape amounts = {0, std::min<int64_t>(between(0, 3), size(x.dim(1)) - 1), 0, 0};
    return ops::pad(x, amounts, amounts, ops::PadMode::Reflect, float_const(DType::F32, 0));
  }
  const int64_t halves = between(3, 4);
  return ops::resize(
      x, 1, x.dim(1) * halves / 2, {halves, 2},
      {choice == 2 ? ops::Interpolation::Nearest : ops::Interpolation::Linear, ops::Coordinates::HalfPixel});
}

Tensor RandomGraph::classify(const Tensor& x) {
  const Expr features = element_count(x.shape()) / x.dim(0);
  switch (between(0, 4)) {
    case 0: return ops::mean(x, {1, 2});
    case 1: return ops::reduce(x, Op::Max, {1});
    case 2: return ops::matmul(ops::reshape(x, {x.dim(0), features}), constant({features, 5}, 0.05F));
    case 3: return ops::to_channels_first(x);
    default: return x;
  }
}

}  // namespace ingot::driver
