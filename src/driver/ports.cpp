#include "driver/ports.h"

#include <algorithm>

namespace ingot::driver {
namespace {

runtime::TensorInfo describe(const ir::Graph& graph, const ir::Port& port) {
  const ir::Node& node = graph[port.tensor];
  runtime::TensorInfo tensor{.name = port.name, .dtype = std::string(ir::name_of(node.dtype))};
  for (int axis = 0; const ir::Expr& size : node.shape) {
    tensor.shape.push_back(size.as_int().value_or(runtime::kOpen));
    if (!size.is_const()) {
      const auto [least, most] = size.bounds();
      tensor.open_dimensions.push_back({axis, ir::to_string(size), std::max<int64_t>(least, 0),
                                        std::clamp<int64_t>(most, 0, runtime::kUnbounded)});
    }
    ++axis;
  }
  const int64_t most_elements = ir::element_count(node.shape).bounds().max;
  const bool is_bounded =
      most_elements < int64_t{1} << 44 &&
      std::ranges::count(tensor.open_dimensions, runtime::kUnbounded, &runtime::OpenDimension::max) == 0;
  tensor.bytes = is_bounded || most_elements == 0
                     ? std::max<int64_t>(most_elements, 0) * ir::size_of(node.dtype)
                     : runtime::kOpen;
  if (const auto& quantization = port.quantization) {
    tensor.quantization = {quantization->scales, quantization->zero_points, quantization->axis};
  }
  return tensor;
}

}  // namespace

void Ports::add_to(runtime::Manifest& manifest) const {
  manifest.inputs = inputs;
  manifest.outputs = outputs;
  manifest.symbols = symbols;
}

Ports describe_ports(const ir::Graph& graph) {
  Ports ports;
  for (const ir::Port& port : graph.inputs) ports.inputs.push_back(describe(graph, port));
  for (const ir::Port& port : graph.outputs) ports.outputs.push_back(describe(graph, port));
  for (const ir::Expr& symbol : graph.input_symbols()) ports.symbols.push_back(ir::to_string(symbol));
  return ports;
}

}  // namespace ingot::driver
