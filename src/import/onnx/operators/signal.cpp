// Fourier transforms, and the windows and filter banks that go with them.
#include <numbers>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/scalar.h"

namespace ingot::import::onnx {
namespace {

Expr size_in(Node& node, int position) {
  node.whole(position);
  return ops::to_size(node.graph(), node.traced_scalar(position));
}

Expr as_double(const Expr& x) { return ir::cast(DType::F64, x); }

DType output_type(Node& node) {
  return node.has("output_datatype") ? node.dtype("output_datatype") : DType::F32;
}

Tensor dft(Node& node) {
  const Tensor x = node.real(0);
  const Integers axes = node.opset() < 20 ? Integers{node.integer("axis", 1)}
                                          : (node.has_input(2) ? node.known_integers(2) : Integers{-2});
  if (axes.size() != 1) refuse("it needs one axis, but has {}", axes.size());
  const int axis = ops::to_axis(axes[0], x.rank());
  ops::Fourier how{x.dim(axis), node.flag("inverse"), node.flag("onesided")};
  if (how.inverse && how.one_sided) how.length = 2 * (how.length - 1);
  if (node.has_input(1)) how.length = size_in(node, 1);
  return ops::fourier_transform(x, axis, how);
}

Tensor stft(Node& node) {
  // PyTorch exports a real signal without the last axis.
  const Tensor x = node.real(0);
  if (x.rank() != 2) ops::require_rank(x, 3, "the signal");
  const Tensor window = node.has_input(2) ? ops::cast(x.dtype(), node.real(2)) : Tensor();
  if (window.defined()) ops::require_rank(window, 1, "the window");
  Expr length = window.defined() ? window.dim(0) : x.dim(1);
  if (node.has_input(3)) length = size_in(node, 3);
  if (window.defined()) ops::require_shape(window, {length}, "the window");
  const Expr step = size_in(node, 1);
  ops::require(node.graph(), (step > 0) & (length <= x.dim(1)),
               "the step is 0, or a frame is longer than the signal");
  const Shape shape = {x.dim(0), (x.dim(1) - length) / max(step, 1) + 1, length,
                       x.rank() == 2 ? 1 : x.dim(2)};
  ops::require_valid(shape);
  const Tensor frames = node.graph().compute(shape, [&](const Indices& i) {
    const Expr value = x(ops::part({i[0], i[1] * step + i[2], i[3]}, 0, x.rank()));
    return window.defined() ? value * window({i[2]}) : value;
  });
  return ops::fourier_transform(frames, 2, {.length = length, .one_sided = node.flag("onesided", true)});
}

/// a - b cos(t) + c cos(2t), as t goes once around.
Tensor cosine_window(Node& node, double a, double b, double c = 0) {
  const Expr size = size_in(node, 0);
  const Expr period = as_double(node.flag("periodic", true) ? size : size - 1);
  const Tensor window = node.graph().compute({size}, [&](const Indices& i) {
    const Expr angle = as_double(i[0]) * (2 * std::numbers::pi) / period;
    return a - cos(angle) * b + cos(angle * 2) * c;
  });
  return ops::cast(output_type(node), window);
}

Tensor hamming_window(Node& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46);
  return cosine_window(node, node.real_attribute("alpha", 0.54), node.real_attribute("beta", 0.46));
}

/// Triangles whose corners are evenly spaced in log(1 + hertz / 700), and rounded down to whole frequencies.
Tensor mel_weight_matrix(Node& node) {
  constexpr double kKnee = 700;
  const Expr bands = size_in(node, 0);
  const Expr length = size_in(node, 1);
  const Expr low = ops::log1p(as_double(node.scalar(3)) / kKnee);
  const Expr high = ops::log1p(as_double(node.scalar(4)) / kKnee);
  const Tensor corners = node.graph().compute({bands + 2}, [&](const Indices& i) {
    const Expr hertz = ops::expm1(low + as_double(i[0]) * (high - low) / as_double(bands + 2)) * kKnee;
    return floor(as_double(length + 1) * hertz / as_double(node.scalar(2)));
  });
  const Shape shape = {length / 2 + 1, bands};
  ops::require_valid(shape);
  const Tensor weights = node.graph().compute(shape, [&](const Indices& i) {
    const Expr at = as_double(i[0]);
    const Expr peak = corners({i[1] + 1});
    const Expr foot = select(at < peak, corners({i[1]}), corners({i[1] + 2}));
    return select(equal(at, peak), 1, max(1 - abs(at - peak) / abs(foot - peak), 0));
  });
  return ops::cast(output_type(node), weights);
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"DFT", {dft, "the axis must be known"}},
      {"STFT", stft},
      {"HannWindow", [](Node& node) { return cosine_window(node, 0.5, 0.5); }},
      {"HammingWindow", hamming_window},
      {"BlackmanWindow", [](Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); }},
      {"MelWeightMatrix", mel_weight_matrix},
  };
}

}  // namespace ingot::import::onnx
