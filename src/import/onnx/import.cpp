#include "import/onnx/import.h"

#include <algorithm>

#include "import/onnx/importer.h"
#include "support/files.h"

namespace ingot::import {
namespace onnx {

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto section : {classical_operators,
                               elementwise_operators,
                               layer_operators,
                               loop_operators,
                               microsoft_attention_operators,
                               microsoft_fused_operators,
                               microsoft_quantized_operators,
                               movement_operators,
                               packing_operators,
                               pooling_operators,
                               quantization_operators,
                               random_operators,
                               recurrent_operators,
                               reduction_operators,
                               resize_operators,
                               sampling_operators,
                               selection_operators,
                               sequence_operators,
                               signal_operators,
                               streaming_operators,
                               training_operators,
                               transformer_operators,
                               value_operators}) {
      all.merge(section());
    }
    return all;
  }();
  return table;
}

}  // namespace onnx

ir::Graph import_onnx(const std::filesystem::path& path, const InputShapes& input_shapes,
                      const CustomOperators& customs) {
  const Bytes contents = map_file(path);
  try {
    onnx::ModelFile file(path, contents);
    ir::Graph graph;
    explain_errors("in the main graph",
                   [&] { onnx::Importer(file, graph, customs).import_model(input_shapes); });
    return graph;
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

std::optional<std::vector<std::string>> onnx_inputs_to_fix(const std::filesystem::path& path) {
  onnx::ModelFile file(path, map_file(path));
  ir::Graph graph;
  onnx::Importer importer(file, graph);
  try {
    importer.import_model({});
    return std::nullopt;
  } catch (const UserError&) {
    if (importer.unknowns().empty()) return std::nullopt;
  }
  const std::vector<ir::TensorId> causes = graph.order(importer.unknowns());
  std::vector<std::string> names;
  for (const ir::Port& input : graph.inputs) {
    if (std::ranges::count(causes, input.tensor) > 0) names.push_back(input.name);
  }
  return names;
}

OperatorLimits onnx_operators() {
  OperatorLimits all = {{"If", ""}};
  for (const auto& [name, importer] : onnx::operators()) all[name] = importer.limits();
  return all;
}

}  // namespace ingot::import
