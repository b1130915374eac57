#include "import/onnx/old_opsets.h"

#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

constexpr int kFirstModernOpset = 7;

/// The operators that changed their meaning, each with the opset in which it did.
const std::map<std::string, int> kFirstOpsets = {{"Cast", 6}, {"GlobalLpPool", 2}, {"LpPool", 2},
                                                 {"Pad", 2},  {"Selu", 6},         {"Split", 2},
                                                 {"Tile", 6}, {"Upsample", 7}};

/// Before NumPy's rules, the second operand's axes were matched with the first's from a given one on.
void align_operand(Node& node, int axis) {
  const Tensor operand = node.input(1);
  const int missing = node.input(0).rank() - axis - operand.rank();
  if (missing > 0)
    node.replace_input(1, ops::unsqueeze(operand, ops::axis_range(operand.rank(), operand.rank() + missing)));
}

}  // namespace

void upgrade_old_node(const std::string& type, Node& node) {
  if (node.opset() >= kFirstModernOpset) return;
  if (const auto first = kFirstOpsets.find(type); first != kFirstOpsets.end() && node.opset() < first->second)
    ops::unsupported("{} before opset {}", type, first->second);
  // Hints about memory, and about which outputs are wanted.
  node.ignore("consumed_inputs");
  node.ignore("output_sequence");
  if (node.flag("broadcast") && node.has("axis")) align_operand(node, node.axis(node.input(0).rank()));
  if (type == "PRelu" && node.input(1).rank() == 1) align_operand(node, 1);
  if ((type == "BatchNormalization" || type == "Dropout") && !node.flag("is_test"))
    ops::unsupported("training mode");
  if (type == "Reshape" && node.opset() < 5) {
    const Shape shape = ir::to_shape(node.integers("shape"));
    node.replace_input(1, node.graph().from_elements(DType::I64, {shape.size()}, shape));
  }
}

}  // namespace ingot::import::onnx
