#pragma once

#include <map>
#include <string>

#include "import/onnx/node.h"
#include "import/operator_table.h"

namespace ingot::import::onnx {

using Operator = TableEntry<Node, Outputs>;
using OperatorTable = std::map<std::string, Operator>;

/// Every supported operator but If, by name. Outside the default domain, that is "domain.Name".
const OperatorTable& operators();
/// The first result of another operator, on the same node.
inline Tensor apply_operator(const std::string& name, Node& node) {
  return operators().at(name)(node).front();
}

// Its sections, one in each file of operators/.
OperatorTable classical_operators();
OperatorTable elementwise_operators();
OperatorTable layer_operators();
OperatorTable loop_operators();
OperatorTable microsoft_attention_operators();
OperatorTable microsoft_fused_operators();
OperatorTable microsoft_quantized_operators();
OperatorTable movement_operators();
OperatorTable packing_operators();
OperatorTable pooling_operators();
OperatorTable quantization_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable sampling_operators();
OperatorTable selection_operators();
OperatorTable sequence_operators();
OperatorTable signal_operators();
OperatorTable streaming_operators();
OperatorTable training_operators();
OperatorTable transformer_operators();
OperatorTable value_operators();

}  // namespace ingot::import::onnx
