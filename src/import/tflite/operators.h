#pragma once

#include <map>
#include <string>

#include "import/operator_table.h"
#include "import/tflite/layer.h"

namespace ingot::import::tflite {

using Operator = TableEntry<const Layer, Outputs>;
using OperatorTable = std::map<std::string, Operator>;

// The sections of the table of supported operators, one in each file of operators/.
OperatorTable control_operators();
OperatorTable dense_operators();
OperatorTable detection_operators();
OperatorTable elementwise_operators();
OperatorTable indexing_operators();
OperatorTable movement_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable signal_operators();
OperatorTable value_operators();
OperatorTable window_operators();

}  // namespace ingot::import::tflite
