#pragma once

#include <functional>
#include <vector>

#include "import/tflite/model_file.h"
#include "ir/evaluate.h"
#include "ops/quantized_layers.h"

namespace ingot::import::tflite {

using ir::DType;
using ir::Expr;
using ir::Shape;
using ir::Tensor;
using Outputs = std::vector<Tensor>;

/// One operator of the model, as the function that imports it sees it. What is missing or mistyped is
/// refused.
class Layer {
 public:
  using SubgraphImporter = std::function<Outputs(int subgraph, const Outputs& arguments)>;

  /// `inputs` holds an undefined Tensor for each one that is left out.
  Layer(const ModelFile& file, const schema::Operator& op, std::vector<Tensor> inputs,
        ir::KnownElements& known, SubgraphImporter import_subgraph)
      : file_(file),
        op_(op),
        inputs_(std::move(inputs)),
        known_(known),
        import_subgraph_(std::move(import_subgraph)) {}

  /// Every field has its default if the operator carries no such options.
  template <class Options>
  const Options& options() const {
    const bool present =
        op_.options_type() == schema::OptionsTraits<Options>::enum_value && op_.options() != nullptr;
    return *static_cast<const Options*>(present ? op_.options() : empty_table());
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int position) const { return position < input_count() && inputs_[position].defined(); }
  const Tensor& input(int position = 0) const;
  /// An input that must have one of these types.
  const Tensor& input(int position, std::initializer_list<DType> types) const;
  const Tensor& floats(int position = 0) const { return input(position, {DType::F32}); }
  /// The elements of an input that must be known at compile time.
  std::vector<int64_t> integers(int position) const;
  int64_t integer(int position) const;
  ir::KnownElements& known() const { return known_; }
  Outputs call(int subgraph, const Outputs& arguments) const { return import_subgraph_(subgraph, arguments); }

  bool is_8_bit(int position = 0) const { return ops::is_8_bit(input(position).dtype()); }
  bool has_scales(int position) const;
  ir::Quantization quantization(int position) const;
  ops::Quantized quantized(int position = 0) const;
  /// The scales and zero point of an input, with `arranged` for its elements.
  ops::QuantizedWeights weights(int position, const Tensor& arranged, const Tensor& bias = {}) const;

  int output_count() const { return static_cast<int>(op_.outputs()->size()); }
  DType output_type() const { return file_.dtype(op_.outputs()->Get(0)); }
  Shape stored_output_shape() const { return file_.shape(op_.outputs()->Get(0)); }
  ops::Encoding output_encoding(schema::Activation activation = schema::Activation::NONE) const;

 private:
  static const void* empty_table();
  int number_of(int position) const;
  ops::Encoding encoding_of(int number) const;

  const ModelFile& file_;
  const schema::Operator& op_;
  std::vector<Tensor> inputs_;
  ir::KnownElements& known_;
  SubgraphImporter import_subgraph_;
};

ops::Limits limits_of(schema::Activation activation);
/// Clamps a tensor that is not quantised.
Tensor activate(const Tensor& x, const ops::Limits& limits);
inline Tensor activate(const Tensor& x, schema::Activation activation) {
  return activate(x, limits_of(activation));
}

}  // namespace ingot::import::tflite
