// What the layers with weights or windows share.
#pragma once

#include "import/tflite/layer.h"
#include "ops/movement.h"

namespace ingot::import::tflite {

/// Of a tensor of rank 4 that has no empty axis.
inline int64_t image_size(const Tensor& x, int axis, std::string_view role) {
  ops::require_rank(x, 4, role);
  if (ir::element_count(x.shape()).is(0)) refuse("{} is empty", role);
  return ops::fixed(x.dim(axis), role);
}

inline Tensor transposed_matrices(const Tensor& x, bool wanted = true) {
  ops::require_min_rank(x, 2, "an operand");
  ops::Axes order = ops::axis_range(0, x.rank());
  if (wanted) std::swap(order[x.rank() - 2], order.back());
  return ops::transpose(x, order);
}

/// Input 1, as the layer's arithmetic needs it given input `activations`.
inline Tensor weights_for(const Layer& layer, int activations = 0) {
  return layer.is_quantized(activations) ? layer.input(1) : layer.real_weights(1);
}

/// Undefined if there is none. The type of a bias decides that of the sums of a 16-bit layer; without one,
/// the options may ask for int32.
template <class Options>
Tensor bias_of(const Layer& layer, int position, const Options& options, const Expr& channels) {
  if (layer.has_input(position)) {
    const Tensor bias = ops::widened(ops::reshape(layer.input(position), {-1}));
    return bias.dtype() == DType::I16 ? ops::cast(DType::I64, bias) : bias;
  }
  if constexpr (requires { options.bias_type(); }) {
    if (options.bias_type() == schema::TensorType::INT32 && layer.input().dtype() == DType::I16)
      return layer.input().graph().compute({channels}, [](const ir::Indices&) { return ops::int32(0); });
  }
  return {};
}

inline Tensor finish_floats(const Tensor& sums, const Tensor& bias, schema::Activation activation) {
  return activate(bias.defined() ? ops::add_bias(sums, bias) : sums, activation);
}

}  // namespace ingot::import::tflite
