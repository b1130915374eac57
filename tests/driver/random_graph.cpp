#include "driver/random_graph.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/scatter.h"
#include "ops/sorting.h"
#include "ops/window.h"

namespace ingot::driver {

using namespace ir;

RandomGraph::RandomGraph(unsigned seed, bool open) : random_(seed) {
  Tensor x = input({dimension("n", one_of({1, 1, 2}), open), dimension("h", between(1, 13), open),
                    dimension("w", between(1, 19), open), one_of({1, 3, 8, 16, 20, 33})});
  // Rounding to integers would magnify differences in the last bit, so it happens only to an input.
  if (between(0, 4) == 0) x = convolve_integers(x);
  for (int64_t layer = 0, layers = between(2, 8); layer < layers; ++layer) {
    graph.current_layers = {"layer" + std::to_string(layer)};
    x = made_.emplace_back(any_layer(x));
    if (between(0, 7) == 0) graph.outputs.push_back({"early", x.id(), {}});
  }
  graph.outputs.push_back({"last", x.id(), {}});
}

Tensor RandomGraph::any_layer(const Tensor& x) {
  constexpr int64_t kMostElements = 20000;
  constexpr std::array kLayers = {&RandomGraph::convolve, &RandomGraph::convolve, &RandomGraph::pool,
                                  &RandomGraph::multiply, &RandomGraph::map,      &RandomGraph::map,
                                  &RandomGraph::reduce,   &RandomGraph::move,     &RandomGraph::move,
                                  &RandomGraph::move,     &RandomGraph::branch,   &RandomGraph::repeat,
                                  &RandomGraph::serial,   &RandomGraph::attend};
  const Tensor next = (this->*kLayers[random_() % kLayers.size()])(x);
  return size(element_count(next.shape())) <= kMostElements ? next : x;
}

Expr RandomGraph::dimension(const std::string& name, int64_t size, bool open) {
  if (!open || between(0, 2) == 0) return size;
  Expr named = between(0, 1) == 0 ? symbol(name) : symbol(name, {0, 20});
  sizes_[named] = size;
  return named;
}

Bytes RandomGraph::values(DType dtype, const Shape& shape, float scale) {
  const int64_t count = size(element_count(shape));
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
  if (static_shape(shape)) return graph.constant(dtype, shape, values(dtype, shape, scale));
  const Tensor pattern = constant({31}, scale, dtype);
  return graph.compute(shape, [&](const Indices& i) { return pattern({flatten(i, shape) % 31}); });
}

Tensor RandomGraph::input(const Shape& shape) {
  const auto is_given = [&](const Expr& extent) {
    return extent.is_const() || inputs.empty() || std::ranges::count(graph.input_symbols(), extent) > 0;
  };
  if (!std::ranges::all_of(shape, is_given)) return constant(shape);
  inputs.push_back({extents_of(shape, sizes_), values(DType::F32, shape, 1)});
  return made_.emplace_back(graph.input("x" + std::to_string(inputs.size()), DType::F32, shape));
}

Tensor RandomGraph::partner(const Shape& shape) {
  const auto found = std::ranges::find(made_, shape, &Tensor::shape);
  return found != made_.end() && between(0, 3) != 0 ? *found : input(shape);
}

Tensor RandomGraph::convolve(const Tensor& x) {
  if (!x.dim(3).is_const()) return x;
  const bool usual = between(0, 2) == 0;
  ops::Window window(2);
  for (int axis = 0; ops::WindowAxis & along : window) {
    along = usual ? ops::WindowAxis{3, 1, 1}
                  : ops::WindowAxis{one_of({1, 1, 2, 3, 5}), between(1, 2), between(1, 2)};
    along.pad_before = between(0, along.span() / 2);
    along.pad_after = std::max(between(0, along.span() / 2), along.span() - size(x.dim(++axis)));
  }
  const int64_t channels = size(x.dim(3));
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

// Heads along any axis, and enough rows for several strips.
Tensor RandomGraph::attend(const Tensor& x) {
  const Tensor queries =
      std::array{x, ops::transpose(x, {0, 2, 1, 3}),
                 ops::reshape(x, {1, x.dim(0), x.dim(1) * x.dim(2), x.dim(3)})}[between(0, 2)];
  const Shape memory = {queries.dim(0), queries.dim(1), between(0, 1) == 0 ? x.dim(2) : one_of({1, 7, 40}),
                        x.dim(3)};
  const Tensor keys = ops::transpose(partner(memory), {0, 1, 3, 2});
  const Tensor scores = ops::map(ops::matmul(ops::map(queries, ir::tanh), keys), constant({memory[2]}),
                                 [](const Expr& score, const Expr& bias) { return tanh(score) + bias; });
  return ops::matmul(ops::softmax(scores, {3}), partner(memory));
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
    case 3: return ops::slice(x, axis, between(0, size(x.dim(axis)) - 1), shape[axis], between(1, 2));
    case 4: return ops::slice(x, axis, -1, -size(x.dim(axis)) - 1, -1);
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

// Kernel nodes.
Tensor RandomGraph::serial(const Tensor& x) {
  const auto axis = static_cast<int>(between(0, 3));
  const int64_t choice = between(0, 3);
  if (choice == 0)
    return ops::running(x, std::plus(), float_const(DType::F32, 0), axis, {.reverse = between(0, 1) == 0});
  if (choice == 1)
    return ops::top_k(x, axis, ceil_div(x.dim(axis), between(1, 2)), ops::Order::Descending).values;
  const Tensor indices = graph.compute(x.shape(), [&](const Indices& i) {
    return cast(DType::I32, (i[axis] * i[axis] + i[3]) % x.dim(axis));
  });
  KnownElements known(graph);
  return ops::scatter_elements(x, indices, partner(x.shape()), axis,
                               choice == 2 ? ops::Binary() : std::plus(), known);
}

Tensor RandomGraph::branch(const Tensor& x) {
  const bool taken = between(0, 1) == 0;
  const Tensor any = input({1});
  const Tensor condition = graph.compute({}, [&](const Indices&) { return any({0}) < (taken ? 2 : -2); });
  std::vector<Tensor> sides;
  const auto side = [&] {
    const std::vector<Tensor> outside = made_;
    sides.push_back(any_layer(x));
    made_ = outside;
    return std::vector{sides.back()};
  };
  const Tensor result = graph.branch(condition, side, side).front();
  for (int axis = 0; axis < 4; ++axis) {
    if (is_symbol(result.dim(axis))) sizes_.emplace(result.dim(axis), size(sides[taken ? 0 : 1].dim(axis)));
  }
  return result;
}

// Two values that swap places, and a stack, in a loop that may stop early.
Tensor RandomGraph::repeat(const Tensor& x) {
  const int64_t trips = between(1, 3);
  const Tensor go = between(0, 1) == 0 ? graph.from_elements(DType::Bool, {}, {1}) : Tensor();
  const Tensor weights = constant({x.dim(3), x.dim(3)}, 0.2F);
  const std::vector<Tensor> results = graph.loop(
      go.defined() ? 5 : trips, go, {x, map(x)},
      [&](const Expr& iteration, const std::vector<Tensor>& state) {
        const Tensor next = ops::map(ops::matmul(state[0], weights), ops::map(x, ir::tanh), std::plus());
        const Tensor go_on =
            go.defined() ? graph.from_elements(DType::Bool, {}, {iteration + 1 < trips}) : Tensor();
        return Graph::Iteration{{state[1], next}, {next}, go_on};
      });
  const Tensor total = ops::reshape(ops::reduce(results[2], Op::Add, {0}), x.shape());
  return between(0, 1) == 0 ? results[0] : ops::map(total, results[1], std::minus());
}

}  // namespace ingot::driver
