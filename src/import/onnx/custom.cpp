// Nodes that --custom-op binds to C functions.
#include <algorithm>

#include "import/onnx/importer.h"
#include "import/onnx/inputs.h"

namespace ingot::import::onnx {
namespace {

template <class Element>
Tensor constant_of(ir::Graph& graph, DType dtype, std::vector<Element> elements, bool is_list) {
  Shape shape = is_list ? Shape{elements.size()} : Shape();
  return graph.constant(dtype, std::move(shape), Bytes::own(std::move(elements)));
}

Tensor attribute_value(Context& context, const proto::Attribute& attribute) {
  using AttributeType = Node::AttributeType;
  ir::Graph& graph = context.graph;
  switch (static_cast<AttributeType>(std::clamp(attribute.type(), 0, UINT8_MAX))) {
    case AttributeType::Float: return constant_of<float>(graph, DType::F32, {attribute.f()}, false);
    case AttributeType::Int: return constant_of<int64_t>(graph, DType::I64, {attribute.i()}, false);
    case AttributeType::Tensor: return context.file.constant(graph, attribute.t());
    case AttributeType::String: {
      const char* text = attribute.s().c_str();
      return constant_of<char>(graph, DType::U8, {text, text + attribute.s().size() + 1}, true);
    }
    case AttributeType::Floats:
      return constant_of<float>(graph, DType::F32, {attribute.floats().begin(), attribute.floats().end()},
                                true);
    case AttributeType::Ints:
      return constant_of<int64_t>(graph, DType::I64, {attribute.ints().begin(), attribute.ints().end()},
                                  true);
    default:
      ops::unsupported("passing a C function an attribute of the type that '{}' has", attribute.name());
  }
}

const proto::Value* declaration_of(const std::string& name, const Scope& innermost) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    if (scope->graph == nullptr) continue;
    for (const auto* values : {&scope->graph->output(), &scope->graph->value_info()}) {
      for (const proto::Value& value : *values) {
        if (value.name() == name && value.type().tensor_type().has_shape()) return &value;
      }
    }
  }
  return nullptr;
}

/// A named dimension is known if an input of the model has it too.
std::optional<Expr> size_of(const proto::Value::Dimension& dimension, const Context& context) {
  if (dimension.has_dim_value() && dimension.dim_value() >= 0) return dimension.dim_value();
  if (!is_named(dimension)) return {};
  for (const proto::Value& input : context.file.model().graph().input()) {
    const auto port = std::ranges::find(context.graph.inputs, input.name(), &ir::Port::name);
    const auto& dimensions = input.type().tensor_type().shape().dim();
    for (int axis = 0; port != context.graph.inputs.end() && axis < dimensions.size(); ++axis) {
      if (dimensions[axis].dim_param() == dimension.dim_param())
        return context.graph[port->tensor].shape.at(axis);
    }
  }
  return {};
}

}  // namespace

Outputs Importer::call_custom(const CustomOperator& custom, const proto::Node& node,
                              const Attributes& attributes, Scope& scope) {
  std::vector<Tensor> inputs = inputs_of(node, scope);
  for (const Tensor& input : inputs) {
    if (input.defined() && !context_.containers.is_tensor(input))
      ops::unsupported("passing a C function a sequence or an optional");
  }
  for (const auto& [name, attribute] : attributes) {
    if (std::ranges::count(custom.attributes, name) > 0) continue;
    refuse_with_remedy(
        "node '{0}' has the attribute '{1}', which {2} would not get. List it in --custom-op, as in "
        "'OPERATOR:{2}({1})'.",
        fmt::join(context_.graph.current_layers, ", "), name, custom.function);
  }
  for (const std::string& name : custom.attributes)
    inputs.push_back(attributes.contains(name) ? attribute_value(context_, *attributes.at(name)) : Tensor());

  const auto declared = [&](int position) -> std::optional<std::pair<DType, Shape>> {
    const proto::Value* value = declaration_of(node.output(position), scope);
    if (value == nullptr) return {};
    Shape shape;
    for (const auto& dimension : value->type().tensor_type().shape().dim()) {
      const std::optional<Expr> size = size_of(dimension, context_);
      if (!size) return {};
      shape.push_back(*size);
    }
    return std::pair(to_dtype(value->type().tensor_type().elem_type()), shape);
  };
  return custom.apply(context_.graph, inputs, node.output_size(), declared);
}

}  // namespace ingot::import::onnx
