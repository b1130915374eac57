// Products of matrices.
#include "import/tflite/operators.h"
#include "import/tflite/operators/layers.h"
#include "ops/matmul.h"

namespace ingot::import::tflite {
namespace {

/// Of rows and [inputs, outputs] weights.
Tensor dense(const Layer& layer, const Tensor& rows, const Tensor& matrix) {
  const auto& options = layer.options<schema::FullyConnected>();
  const Tensor bias = bias_of(layer, 2, options, matrix.dim(1));
  if (layer.is_quantized()) {
    return ops::quantized_matmul({rows, layer.quantized().encoding}, layer.weights(1, matrix, bias),
                                 layer.output_encoding(options.activation()));
  }
  const bool is_symmetric = matrix.dtype() == DType::I8 && layer.weights(1, matrix).zero_point == 0;
  const Tensor sums =
      is_symmetric ? ops::dynamic_range_matmul(rows, layer.weights(1, matrix), options.asymmetric_inputs())
                   : ops::matmul(rows, transposed_matrices(layer.real_weights(1)));
  return finish_floats(sums, bias, options.activation());
}

Tensor fully_connected(const Layer& layer) {
  const auto& options = layer.options<schema::FullyConnected>();
  if (options.shuffled_weights()) ops::unsupported("the shuffled format of weights");
  ops::require_rank(layer.input(1), 2, "the weight tensor");
  const Tensor matrix = transposed_matrices(layer.input(1));
  const Tensor& x = layer.is_quantized() ? layer.input() : layer.floats();
  const Tensor result =
      dense(layer, options.keep_dims() && x.rank() > 1 ? x : ops::reshape(x, {-1, matrix.dim(0)}), matrix);
  return options.keep_dims() && x.rank() == 1 ? ops::reshape(result, {matrix.dim(1)}) : result;
}

Tensor batch_matmul(const Layer& layer) {
  const auto& options = layer.options<schema::BatchMatMul>();
  const Tensor b = transposed_matrices(weights_for(layer), options.transpose_b());
  if (!layer.is_quantized())
    return ops::matmul(transposed_matrices(layer.floats(), options.transpose_a()), b);
  const ops::Quantized a{transposed_matrices(layer.input(), options.transpose_a()),
                         layer.quantized().encoding};
  return ops::quantized_matmul(a, layer.weights(1, b), layer.output_encoding());
}

}  // namespace

OperatorTable dense_operators() {
  return {
      {"BATCH_MATMUL", batch_matmul},
      {"FULLY_CONNECTED", {fully_connected, "no shuffled weights"}},
  };
}

}  // namespace ingot::import::tflite
