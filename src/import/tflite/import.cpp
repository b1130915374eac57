// Walks the operators of a subgraph, which are stored in the order in which they run.
#include "import/tflite/import.h"

#include <algorithm>
#include <unordered_map>

#include "import/errors.h"
#include "import/tflite/operators.h"
#include "support/files.h"

namespace ingot::import {
namespace tflite {
namespace {

constexpr int kLeftOut = -1;
constexpr int kMaxNesting = 16;
constexpr int kMaxCalls = 10'000;

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto section :
         {control_operators, dense_operators, detection_operators, elementwise_operators, indexing_operators,
          movement_operators, recurrent_operators, reduction_operators, resize_operators, signal_operators,
          value_operators, window_operators})
      all.merge(section());
    return all;
  }();
  return table;
}

bool takes_complex_numbers(const std::string& type) {
  return movement_operators().contains(type) || signal_operators().contains(type);
}

class Importer {
 public:
  Importer(const ModelFile& file, ir::Graph& graph, Variables& variables, const CustomOperators& customs,
           Importer* caller = nullptr)
      : file_(file),
        graph_(graph),
        known_(graph),
        variables_(variables),
        customs_(customs),
        main_(caller != nullptr ? caller->main_ : this),
        depth_(caller != nullptr ? caller->depth_ + 1 : 0) {}

  void import_model(const InputShapes& input_shapes) {
    refuse_unsupported_operators("");
    import_inputs(input_shapes);
    import_operators("");
    graph_.current_layers.clear();
    graph_.facts.clear();
    if (file_.outputs().empty()) refuse("there are no outputs");
    for (const int number : file_.outputs()) {
      if (file_.is_complex(number)) ops::unsupported("the complex output '{}'", file_.name(number));
      const Tensor output = find(number);
      graph_.outputs.push_back({file_.name(number), output.id(), file_.quantization(number, output.shape())});
    }
    variables_.finish();
  }

 private:
  void import_operators(const std::string& place) {
    for (int position = 0; position < file_.operator_count(); ++position) {
      const schema::Operator& op = file_.operator_at(position);
      explain_errors(fmt::format("operator {}{} ({})", position, place, file_.type_of(op)),
                     [&] { import_operator(op); });
    }
  }

  Outputs call(int subgraph, const Outputs& arguments) {
    if (depth_ >= kMaxNesting || ++main_->calls_ > kMaxCalls)
      ops::unsupported("nesting subgraphs over {} deep, or using over {},", kMaxNesting, kMaxCalls);
    const ModelFile body = file_.subgraph(subgraph);
    const std::vector<int> parameters = body.inputs();
    if (parameters.size() != arguments.size())
      refuse("subgraph {} has {} inputs, but is given {}", subgraph, parameters.size(), arguments.size());
    const std::string place = fmt::format(" of subgraph {}", subgraph);
    const std::vector<std::string> layers = graph_.current_layers;
    Importer inner(body, graph_, variables_, customs_, this);
    inner.refuse_unsupported_operators(place);
    for (size_t k = 0; k < parameters.size(); ++k) inner.define(parameters[k], arguments[k]);
    inner.import_operators(place);
    graph_.current_layers = layers;
    Outputs results;
    for (const int number : body.outputs()) results.push_back(inner.find(number));
    return results;
  }

  const CustomOperator* binding_of(const schema::Operator& op) const {
    for (const auto& [name, custom] : customs_) {
      if (custom_operator(name) == file_.type_of(op)) return &custom;
    }
    return nullptr;
  }

  /// The function gets the bytes of the options after the inputs.
  Outputs call_custom(const CustomOperator& custom, const schema::Operator& op, Outputs inputs) {
    if (!custom.attributes.empty()) refuse("--custom-op lists attributes, which only ONNX has");
    const std::vector<int> sources = to_vector(op.inputs());
    bool has_stored_shapes = true;
    for (size_t k = 0; k < inputs.size(); ++k)
      has_stored_shapes &= !inputs[k].defined() || inputs[k].shape() == file_.shape(sources[k]);
    std::vector<uint8_t> options = to_vector(op.custom_options());
    const Shape size = {options.size()};
    inputs.push_back(options.empty() ? Tensor()
                                     : graph_.constant(DType::U8, size, Bytes::own(std::move(options))));
    const std::vector<int> results = to_vector(op.outputs());
    return custom.apply(graph_, inputs, static_cast<int>(results.size()), [&](int position) {
      const std::pair stored(file_.dtype(results[position]), file_.shape(results[position]));
      return has_stored_shapes ? std::optional(stored) : std::nullopt;
    });
  }

  /// What keeps an operator of a supported type from being imported.
  std::optional<std::string> unsupported_feature(const schema::Operator& op) const {
    for (const auto& numbers : {to_vector(op.inputs()), to_vector(op.outputs())}) {
      for (const int number : numbers) {
        if (number == kLeftOut) continue;
        if (auto feature = file_.unsupported_feature(number)) return feature;
        if (file_.is_complex(number) && !takes_complex_numbers(file_.type_of(op))) return "complex64 tensors";
      }
    }
    return std::nullopt;
  }

  void refuse_unsupported_operators(const std::string& place) const {
    std::map<std::string, std::vector<int>> positions;
    bool has_custom = false;
    for (int position = 0; position < file_.operator_count(); ++position) {
      explain_errors(fmt::format("operator {}{}", position, place), [&] {
        const schema::Operator& op = file_.operator_at(position);
        const std::string type = file_.type_of(op);
        if (!operators().contains(type) && binding_of(op) == nullptr) {
          has_custom = has_custom || type.ends_with('\'');
          positions[type].push_back(position);
        } else if (const auto feature = unsupported_feature(op)) {
          positions[fmt::format("{} with {}", type, *feature)].push_back(position);
        }
      });
    }
    if (positions.empty()) return;
    std::string list;
    for (const auto& [kind, places] : positions) {
      const std::string others = places.size() > 1 ? fmt::format(" and {} more", places.size() - 1) : "";
      list += fmt::format("\n  {} (operator {}{}{})", kind, places.front(), place, others);
    }
    refuse_with_remedy("these operators are not supported:{}\n{}{}", list,
                       "Export the model without them; `ingot list operators` shows what is supported.",
                       has_custom ? kCustomOperatorRemedy : "");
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
            "--input-shapes gives '{}' the shape {}, but the model has {}. Give one of that rank.", name,
            to_string(sizes), ir::to_string(stored));
      }
    }
    for (size_t k = 0; k < numbers.size(); ++k) {
      explain_errors(fmt::format("input '{}'", names[k]), [&] {
        if (file_.is_complex(numbers[k])) ops::unsupported("a complex input");
        Shape shape = file_.shape(numbers[k]);
        for (size_t axis = 0; pinned.contains(names[k]) && axis < shape.size(); ++axis)
          shape[axis] = pinned.at(names[k])[axis].dimension(fmt::format("{}_dim{}", names[k], axis));
        ops::require_valid(shape);
        define(numbers[k], graph_.input(names[k], file_.dtype(numbers[k]), shape));
        graph_.inputs.back().quantization = file_.quantization(numbers[k], shape);
      });
    }
  }

  void import_operator(const schema::Operator& op) {
    const std::vector<int> numbers = to_vector(op.outputs());
    graph_.current_layers = {numbers.empty() ? file_.type_of(op) : file_.name(numbers.front())};
    std::vector<Tensor> inputs;
    for (const int number : to_vector(op.inputs()))
      inputs.push_back(number == kLeftOut ? Tensor() : find(number));
    const Layer layer(file_, op, inputs, known_, variables_, std::bind_front(&Importer::call, this));
    const CustomOperator* custom = binding_of(op);
    const Outputs outputs =
        custom != nullptr ? call_custom(*custom, op, inputs) : operators().at(file_.type_of(op))(layer);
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
      if (file_.tensor(number).is_variable())
        return variables_.read(Variables::key_of(file_, number), file_, number);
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
  Variables& variables_;
  const CustomOperators& customs_;
  std::unordered_map<int, Tensor> tensors_;
  Importer* main_;
  int depth_;
  int calls_ = 0;
};

}  // namespace
}  // namespace tflite

ir::Graph import_tflite(const std::filesystem::path& path, const InputShapes& input_shapes,
                        const CustomOperators& customs) {
  const Bytes contents = map_file(path);
  try {
    ir::Graph graph;
    explain_errors("in the main graph", [&] {
      const tflite::ModelFile file(contents);
      tflite::Variables variables(graph);
      tflite::Importer(file, graph, variables, customs).import_model(input_shapes);
    });
    return graph;
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

OperatorLimits tflite_operators() {
  OperatorLimits all;
  for (const auto& [type, importer] : tflite::operators()) {
    const size_t start = type.find('\'') + 1;  // of a custom operator's name, or else 0
    all[type.substr(start, type.rfind('\'') - start)] = importer.limits();
  }
  return all;
}

}  // namespace ingot::import
