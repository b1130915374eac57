#include "driver/random_graph.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/window.h"

namespace ingot::driver {

using namespace ir;

namespace {

int64_t size(const Tensor& x, int axis) { return x.dim(axis).attribute(); }

}  // namespace

RandomGraph::RandomGraph(unsigned seed) : random_(seed) {
  constexpr int64_t kMostElements = 20000;
  constexpr std::array kLayers = {&RandomGraph::convolve, &RandomGraph::convolve, &RandomGraph::pool,
                                  &RandomGraph::multiply, &RandomGraph::map,      &RandomGraph::map,
                                  &RandomGraph::reduce,   &RandomGraph::move,     &RandomGraph::move,
                                  &RandomGraph::move};
  Tensor x = input({one_of({1, 1, 2}), between(1, 13), between(1, 19), one_of({1, 3, 8, 16, 20, 33})});
  // Rounding to integers would magnify differences in the last bit, so it happens only to an input.
  if (between(0, 4) == 0) x = convolve_integers(x);
  for (int64_t layer = 0, layers = between(2, 8); layer < layers; ++layer) {
    graph.current_layers = {"layer" + std::to_string(layer)};
    const Tensor next = (this->*kLayers[random_() % kLayers.size()])(x);
    if (element_count(next.shape()).attribute() <= kMostElements) x = made_.emplace_back(next);
    if (between(0, 7) == 0) graph.outputs.push_back({"early", x.id(), {}});
  }
  graph.outputs.push_back({"last", x.id(), {}});
}

Bytes RandomGraph::values(DType dtype, const Shape& shape, float scale) {
  const int64_t count = element_count(shape).attribute();
  if (dtype != DType::F32) {
    std::vector<uint8_t> bytes(count);
    std::ranges::generate(bytes, [&] { return between(0, 255); });
    return Bytes::own(std::move(bytes));
  }
  std::vector<float> floats(count);
  std::ranges::generate(floats, [&] { return scale * static_cast<float>(between(-1000, 1000)) / 1000; });
  return Bytes::own(std::move(floats));
}

Tensor RandomGraph::constant(const Shape& shape, float scale, DType dtype) {
  return graph.constant(dtype, shape, values(dtype, shape, scale));
}

Tensor RandomGraph::input(const Shape& shape) {
  inputs.push_back(values(DType::F32, shape, 1));
  return made_.emplace_back(graph.input("x" + std::to_string(inputs.size()), DType::F32, shape));
}

Tensor RandomGraph::partner(const Shape& shape) {
  const auto found = std::ranges::find(made_, shape, &Tensor::shape);
  return found != made_.end() && between(0, 3) != 0 ? *found : input(shape);
}

Tensor RandomGraph::convolve(const Tensor& x) {
  const bool usual = between(0, 2) == 0;
  ops::Window window(2);
  for (int axis = 0; ops::WindowAxis & along : window) {
    along = usual ? ops::WindowAxis{3, 1, 1}
                  : ops::WindowAxis{one_of({1, 1, 2, 3, 5}), between(1, 2), between(1, 2)};
    along.pad_before = between(0, along.span() / 2);
    along.pad_after = std::max(between(0, along.span() / 2), along.span() - size(x, ++axis));
  }
  const int64_t channels = size(x, 3);
  const int64_t groups = one_of({1, 1, channels, channels % 2 == 0 ? 2 : 1});
  const int64_t filters =
      groups * (groups == channels && groups > 1 ? one_of({1, 1, 2}) : one_of({1, 5, 16, 24, 70}));
  const Shape shape = {filters, window[0].size, window[1].size, channels / groups};
  if (x.dtype() != DType::F32) {
    const int zero_point = static_cast<int>(between(0, 100));
    return ops::convolution(x, constant(shape, 1, DType::I8), window, groups, zero_point);
  }
  const float scale =
      2 / std::sqrt(static_cast<float>(window[0].size * window[1].size * shape[3].attribute()));
  return ops::convolution(x, between(0, 9) == 0 ? input(shape) : constant(shape, scale), window, groups);
}

Tensor RandomGraph::convolve_integers(const Tensor& x) {
  const DType dtype = between(0, 1) == 0 ? DType::I8 : DType::U8;
  const Tensor sums = convolve(ops::map(x, [&](const Expr& value) { return cast(dtype, value * 256); }));
  return ops::map(sums, [](const Expr& sum) { return cast(DType::F32, sum % 1009) / 1024; });
}

Tensor RandomGraph::pool(const Tensor& x) {
  ops::Window window(2);
  for (ops::WindowAxis& along : window) {
    along = {between(1, 3), between(1, 2)};
    along.pad_evenly(along.size - 1, true);
  }
  return between(0, 1) == 0 ? ops::pool(x, Op::Max, window)
                            : ops::average_pool(x, window, between(0, 1) == 0);
}

Tensor RandomGraph::multiply(const Tensor& x) {
  const int64_t width = one_of({1, 2, 17, 64, 100});
  switch (between(0, 3)) {
    case 0: return ops::matmul(x, ops::transpose(partner(x.shape()), {0, 1, 3, 2}));
    case 1: return ops::matmul(constant({width, x.dim(2)}, 0.3F), x);
    case 2: return ops::matmul(x, input({x.dim(1), x.dim(3), width}));
    default: return ops::matmul(x, constant({x.dim(3), width}, 0.3F));
  }
}

Tensor RandomGraph::map(const Tensor& x) {
  Shape broadcast = x.shape();
  for (Expr& extent : broadcast) extent = between(0, 1) == 0 ? extent : 1;
  switch (between(0, 5)) {
    case 0: return ops::map(x, [](const Expr& value) { return max(value, -0.25); });
    case 1: return ops::map(x, ops::map(x, sigmoid), std::multiplies());
    case 2: return ops::scale_and_shift(x, constant({x.dim(3)}), constant({x.dim(3)}));
    case 3: return ops::map(x, constant(broadcast), std::minus());
    case 4: return ops::map(x, partner(broadcast), std::multiplies());
    default: return ops::map(x, partner(x.shape()), std::plus());
  }
}

Tensor RandomGraph::reduce(const Tensor& x) {
  const ops::Axes axes = between(0, 3) == 0 ? ops::Axes{1, 2} : ops::Axes{static_cast<int>(between(0, 3))};
  switch (between(0, 3)) {
    case 0: return ops::softmax(ops::map(x, ir::tanh), axes);
    case 1: return ops::standardize(x, axes, 1).result;
    case 2: return ops::map(x, ops::mean(x, axes), std::plus());
    default: return ops::reduce(x, Op::Max, axes);
  }
}

Tensor RandomGraph::move(const Tensor& x) {
  const auto axis = static_cast<int>(between(0, 3));
  Shape shape = x.shape();
  ops::Axes order = {0, 1, 2, 3};
  switch (between(0, 6)) {
    case 0:
      for (int i = 3; i > 0; --i) std::swap(order[i], order[between(0, i)]);
      return ops::transpose(x, order);
    case 1: std::swap(shape[axis], shape[between(0, 3)]); return ops::reshape(x, shape);
    case 2: return ops::reshape(x, {1, shape[0], shape[1] * shape[2], shape[3]});
    case 3: return ops::slice(x, axis, between(0, size(x, axis) - 1), shape[axis], between(1, 2));
    case 4: return ops::slice(x, axis, -1, -size(x, axis) - 1, -1);
    case 5: {
      Shape amounts(4, 0);
      amounts[axis] = 1;
      return ops::pad(x, amounts, {0, between(0, 2), between(0, 2), 0},
                      between(0, 2) == 0 ? ops::PadMode::Edge : ops::PadMode::Constant,
                      float_const(DType::F32, 0.5 * static_cast<double>(between(0, 1))));
    }
    default: return ops::concat({map(x), x, partner(shape)}, axis);
  }
}

}  // namespace ingot::driver
