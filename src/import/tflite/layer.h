#pragma once

#include <flatbuffers/flexbuffers.h>

#include <functional>
#include <vector>

#include "import/tflite/model_file.h"
#include "import/tflite/variables.h"
#include "ir/evaluate.h"
#include "ops/quantized_layers.h"
#include "ops/sizes.h"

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
        ir::KnownElements& known, Variables& variables, SubgraphImporter import_subgraph)
      : file_(file),
        op_(op),
        inputs_(std::move(inputs)),
        known_(known),
        variables_(variables),
        import_subgraph_(std::move(import_subgraph)) {}

  /// Every field has its default if the operator carries no such options.
  template <class Options>
  const Options& options() const {
    const bool present =
        op_.options_type() == schema::OptionsTraits<Options>::enum_value && op_.options() != nullptr;
    return *static_cast<const Options*>(present ? op_.options() : empty_table());
  }
  const schema::Operator& stored() const { return op_; }
  /// Those of a custom operator, which are either a map or the first `count` fields of a C struct.
  flexbuffers::Map named_options() const;
  std::vector<int> struct_options(size_t count) const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int position) const { return position < input_count() && inputs_[position].defined(); }
  const Tensor& input(int position = 0) const;
  /// An input that must have one of these types.
  const Tensor& input(int position, std::initializer_list<DType> types) const;
  const Tensor& floats(int position = 0) const { return input(position, {DType::F32}); }
  /// The elements of an input that must be known at compile time.
  std::vector<int64_t> integers(int position) const;
  int64_t integer(int position) const;
  /// The elements of an input as sizes, which may be known only at run time.
  Shape dimensions(int position, ir::Interval allowed = {0, ops::kMaxDimension},
                   ops::Outside outside = ops::Outside::Fails) const;
  Expr dimension(int position) const;
  /// The one element of an input, which is a literal if it is known.
  Expr scalar(int position) const;
  /// Weights for arithmetic in float32, however they are stored.
  Tensor real_weights(int position) const;
  ir::KnownElements& known() const { return known_; }
  Outputs call(int subgraph, const Outputs& arguments) const { return import_subgraph_(subgraph, arguments); }

  Variables& variables() const { return variables_; }
  /// What a variable holds, for an operator whose output is that.
  Tensor read_variable(const Variables::Key& key) const {
    return variables_.read(key, file_, output_number());
  }
  /// Gives a variable the value of an input.
  void assign_variable(const Variables::Key& key, int position) const;
  /// Gives an input that is a variable tensor its next value.
  void update_input(int position, const Tensor& value) const;
  /// For an operator that finds its last output and changes it.
  Variables::Key output_key() const { return Variables::key_of(file_, output_number()); }
  void update_output(const Tensor& value) const {
    variables_.assign(output_key(), value, file_, output_number());
  }

  /// Whether an input has 8 bits, or 16 and a scale.
  bool is_quantized(int position = 0) const;
  bool has_scales(int position) const;
  ir::Quantization quantization(int position) const;
  ops::Quantized quantized(int position = 0) const;
  /// The scales and zero point of an input, with `arranged` for its elements.
  ops::QuantizedWeights weights(int position, const Tensor& arranged, const Tensor& bias = {}) const;

  int output_count() const { return static_cast<int>(flatbuffers::VectorLength(op_.outputs())); }
  DType output_type(int position = 0) const { return file_.dtype(output_number(position)); }
  Shape stored_output_shape() const { return file_.shape(output_number()); }
  ops::Encoding output_encoding(schema::Activation activation = schema::Activation::NONE) const;

 private:
  static const void* empty_table();
  int number_of(int position) const;
  int output_number(int position = 0) const;
  ops::Encoding encoding_of(int number) const;

  const ModelFile& file_;
  const schema::Operator& op_;
  std::vector<Tensor> inputs_;
  ir::KnownElements& known_;
  Variables& variables_;
  SubgraphImporter import_subgraph_;
};

/// Of a recurrent layer, where it may also be tanh.
ops::Unary activation_function(schema::Activation activation);
ops::Limits limits_of(schema::Activation activation);
/// Clamps a tensor that is not quantised.
Tensor activate(const Tensor& x, const ops::Limits& limits);
inline Tensor activate(const Tensor& x, schema::Activation activation) {
  return activate(x, limits_of(activation));
}

}  // namespace ingot::import::tflite
