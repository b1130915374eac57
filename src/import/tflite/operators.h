#pragma once

#include <functional>
#include <map>
#include <string>

#include "import/tflite/layer.h"

namespace ingot::import::tflite {

/// Imports one operator. Most give one tensor.
class Operator {
 public:
  template <class Function>
  Operator(Function function)  // NOLINT(*-explicit-*)
      : function_([run = std::move(function)](const Layer& layer) { return Outputs{run(layer)}; }) {}

  Outputs operator()(const Layer& layer) const { return function_(layer); }

 private:
  std::function<Outputs(const Layer&)> function_;
};
using OperatorTable = std::map<std::string, Operator>;

// The sections of the table of supported operators, one in each file of operators/.
OperatorTable control_operators();
OperatorTable elementwise_operators();
OperatorTable layer_operators();
OperatorTable movement_operators();

}  // namespace ingot::import::tflite
