// Operators that the user binds to C functions, with --custom-op.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::import {

/// The end of the refusal of unknown operators, if any of them could be bound.
constexpr std::string_view kCustomOperatorRemedy =
    " --custom-op OPERATOR:FUNCTION binds a custom operator to a C function of your own.";

struct CustomOperator {
  /// A number, or the size of an input along an axis.
  struct Dimension {
    std::optional<int64_t> input;
    int64_t value = 0;
  };
  /// The type and shape of an input, or those that are spelled out.
  struct Output {
    std::optional<int64_t> like_input;
    ir::DType dtype = ir::DType::F32;
    std::vector<Dimension> shape;
  };
  /// What the model says of an output; nothing if that is not enough.
  using Declared = std::function<std::optional<std::pair<ir::DType, ir::Shape>>(int position)>;

  std::string function;
  std::vector<std::string> attributes;  ///< that the function takes after the inputs
  std::vector<Output> outputs;          ///< empty: as the model declares them

  /// `inputs` holds an undefined Tensor for each one that is left out.
  std::vector<ir::Tensor> apply(ir::Graph& graph, const std::vector<ir::Tensor>& inputs, int output_count,
                                const Declared& declared) const;
};

/// By "domain.Type" for ONNX, and by name for TFLite.
using CustomOperators = std::map<std::string, CustomOperator>;

/// Each is "OPERATOR:FUNCTION(ATTRIBUTE, ...) -> OUTPUT, ...", where the two lists are optional.
CustomOperators parse_custom_operators(const std::vector<std::string>& bindings);

}  // namespace ingot::import
