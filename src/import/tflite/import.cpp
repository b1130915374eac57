// Walks the operators of the main subgraph, which are stored in the order in which they run.
#include "import/tflite/import.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "import/errors.h"
#include "import/tflite/operators.h"
#include "support/files.h"

namespace ingot::import {
namespace tflite {
namespace {

constexpr int kLeftOut = -1;

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto section : {elementwise_operators, layer_operators, movement_operators})
      all.merge(section());
    return all;
  }();
  return table;
}

class Importer {
 public:
  Importer(const ModelFile& file, ir::Graph& graph) : file_(file), graph_(graph), known_(graph) {}

  void import_model(const InputShapes& input_shapes) {
    refuse_unsupported_operators();
    import_inputs(input_shapes);
    for (int position = 0; position < file_.operator_count(); ++position) {
      const schema::Operator& op = file_.operator_at(position);
      explain_errors(fmt::format("operator {} ({})", position, file_.type_of(op)),
                     [&] { import_operator(op); });
    }
    graph_.current_layers.clear();
    if (file_.outputs().empty()) refuse("there are no outputs");
    for (const int number : file_.outputs()) {
      const Tensor output = find(number);
      graph_.outputs.push_back({file_.name(number), output.id(), file_.quantization(number, output.shape())});
    }
  }

 private:
  /// What keeps an operator of a supported type from being imported.
  std::optional<std::string> unsupported_feature(const schema::Operator& op, const std::string& type) const {
    const std::vector<int> inputs = to_vector(op.inputs());
    const std::vector<int> outputs = to_vector(op.outputs());
    for (const auto& numbers : {inputs, outputs}) {
      for (const int number : numbers) {
        if (number == kLeftOut) continue;
        if (auto feature = file_.unsupported_feature(number)) return feature;
      }
    }
    static const std::set<std::string> weighted = {"BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D",
                                                   "FULLY_CONNECTED", "TRANSPOSE_CONV"};
    if (weighted.contains(type) && inputs.size() > 1 && !outputs.empty() &&
        ops::is_8_bit(file_.dtype(inputs[1])) && ir::is_float(file_.dtype(outputs[0]))) {
      return "dynamic-range weights";
    }
    return std::nullopt;
  }

  void refuse_unsupported_operators() const {
    std::map<std::string, std::vector<int>> positions;
    for (int position = 0; position < file_.operator_count(); ++position) {
      explain_errors(fmt::format("operator {}", position), [&] {
        const schema::Operator& op = file_.operator_at(position);
        const std::string type = file_.type_of(op);
        if (!operators().contains(type)) {
          positions[type].push_back(position);
        } else if (const auto feature = unsupported_feature(op, type)) {
          positions[fmt::format("{} with {}", type, *feature)].push_back(position);
        }
      });
    }
    if (positions.empty()) return;
    std::string list;
    for (const auto& [kind, places] : positions) {
      const std::string others = places.size() > 1 ? fmt::format(" and {} more", places.size() - 1) : "";
      list += fmt::format("\n  {} (operator {}{})", kind, places.front(), others);
    }
    refuse_with_remedy(
        "these operators are not supported:{}\n{}", list,
        "Export the model without them, in float32 or wholly in int8; `ingot list operators` shows "
        "what is supported.");
  }

  void import_inputs(const InputShapes& pinned) {
    const std::vector<int> numbers = file_.inputs();
    std::vector<std::string> names;
    for (const int number : numbers) {
      // TFLite goes by position, and so lets inputs share a name.
      std::string name = file_.name(number);
      while (std::ranges::count(names, name) > 0) name += fmt::format("_{}", names.size());
      names.push_back(name);
    }
    for (const auto& [name, sizes] : pinned) {
      const Shape stored = file_.shape(numbers[position_of_input(name, names)]);
      if (stored.size() != sizes.size()) {
        refuse_with_remedy(
            "--input-shapes gives '{}' the shape [{}], but the model has {}. Give one of that rank.", name,
            fmt::join(sizes, ", "), ir::to_string(stored));
      }
    }
    for (size_t k = 0; k < numbers.size(); ++k) {
      explain_errors(fmt::format("input '{}'", names[k]), [&] {
        const Shape shape =
            pinned.contains(names[k]) ? ir::to_shape(pinned.at(names[k])) : file_.shape(numbers[k]);
        ops::require_valid(shape);
        define(numbers[k], graph_.input(names[k], file_.dtype(numbers[k]), shape));
        graph_.inputs.back().quantization = file_.quantization(numbers[k], shape);
      });
    }
  }

  void import_operator(const schema::Operator& op) {
    const std::vector<int> numbers = to_vector(op.outputs());
    if (numbers.empty()) refuse("it has no outputs");
    graph_.current_layers = {file_.name(numbers.front())};
    std::vector<Tensor> inputs;
    for (const int number : to_vector(op.inputs()))
      inputs.push_back(number == kLeftOut ? Tensor() : find(number));
    const Outputs outputs = operators().at(file_.type_of(op))(Layer(file_, op, std::move(inputs), known_));
    if (outputs.size() != numbers.size())
      refuse("it gives {} outputs, but lists {}", outputs.size(), numbers.size());
    for (size_t k = 0; k < numbers.size(); ++k) define(numbers[k], outputs[k]);
  }

  void define(int number, const Tensor& tensor) {
    const std::string name = file_.name(number);
    if (tensor.dtype() != file_.dtype(number)) {
      refuse("'{}' is declared as {}, but would be {}", name, name_of(file_.dtype(number)),
             name_of(tensor.dtype()));
    }
    ops::require_valid(tensor.shape());
    if (!tensors_.emplace(number, tensor).second) refuse("the tensor '{}' is defined twice", name);
    if (tensor.node().name.empty()) tensor.node().name = name;
  }

  Tensor find(int number) {
    if (!tensors_.contains(number)) {
      const Tensor constant = file_.constant(graph_, number);
      if (!constant.defined())
        refuse("'{}' has no data, and no earlier operator gives it", file_.name(number));
      define(number, constant);
    }
    return tensors_.at(number);
  }

  const ModelFile& file_;
  ir::Graph& graph_;
  ir::KnownElements known_;
  std::unordered_map<int, Tensor> tensors_;
};

}  // namespace
}  // namespace tflite

ir::Graph import_tflite(const std::filesystem::path& path, const InputShapes& input_shapes) {
  const Bytes contents = map_file(path);
  try {
    ir::Graph graph;
    explain_errors("in the main graph", [&] {
      const tflite::ModelFile file(contents);
      tflite::Importer(file, graph).import_model(input_shapes);
    });
    return graph;
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

std::vector<std::string> tflite_operators() {
  std::vector<std::string> names;
  for (const auto& [name, importer] : tflite::operators()) names.push_back(name);
  return names;
}

}  // namespace ingot::import
