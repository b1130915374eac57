// Walks a model's nodes, binding names to tensors. Local functions and branches are inlined on the way.
#include "import/onnx/import.h"

#include <unordered_map>

#include "import/errors.h"
#include "import/onnx/inputs.h"
#include "import/onnx/model_file.h"
#include "import/onnx/operators.h"
#include "import/onnx/order.h"
#include "support/files.h"

namespace ingot::import {
namespace onnx {
namespace {

constexpr int kOldestOpset = 7;
constexpr int kNewestOpset = 29;
constexpr int kMaxNesting = 64;
constexpr int kMaxNodes = 1'000'000;

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;
using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int opset_of(const Opsets& opsets, int fallback) {
  for (const proto::Opset& opset : opsets) {
    if (!is_default_domain(opset.domain())) continue;
    if (opset.version() < kOldestOpset || opset.version() > kNewestOpset) {
      refuse_with_remedy("the model has opset {}, and ingot takes {} to {}. {}", opset.version(),
                         kOldestOpset, kNewestOpset,
                         "Export it for one of those, or convert it with onnx.version_converter.");
    }
    return static_cast<int>(opset.version());
  }
  return fallback;
}

/// The names that a graph or a function's body sees.
struct Scope {
  Scope* outer = nullptr;  ///< of a subgraph
  int opset = 0;
  int depth = 0;
  std::string prefix;    ///< of layer names: the calls that led here
  Attributes arguments;  ///< of the enclosing function
  std::unordered_map<std::string_view, Tensor> tensors;
  /// Decoded on first use, so that an unused one may be of any type.
  std::unordered_map<std::string_view, const proto::Tensor*> initializers;

  void define(const std::string& name, const Tensor& tensor) {
    if (initializers.contains(name) || !tensors.emplace(name, tensor).second) {
      refuse("the tensor '{}' is defined twice", name);
    }
    if (tensor.defined() && tensor.node().name.empty()) tensor.node().name = prefix + name;
  }
};

class Importer {
 public:
  Importer(ModelFile& file, ir::Graph& graph) : context_{file, graph} {
    for (const proto::Function& function : file.model().functions()) {
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
    }
  }

  void import_model(const InputShapes& input_shapes) {
    const proto::Model& model = context_.file.model();
    ir::Graph& graph = context_.graph;
    refuse_unsupported_operators();
    Scope scope{.opset = opset_of(model.opset_import(), 0)};
    import_inputs(model.graph(), input_shapes, graph);
    for (const ir::Port& input : graph.inputs) scope.define(input.name, graph.tensor(input.tensor));
    if (model.graph().output().empty()) refuse("there are no outputs");
    for (int position = 0; const Tensor& output : import_graph(model.graph(), scope)) {
      graph.outputs.push_back({model.graph().output(position++).name(), output.id()});
    }
    graph.current_layers.clear();
  }

 private:
  static const Operator* operator_of(const proto::Node& node) {
    const auto found = operators().find(node.op_type());
    return is_default_domain(node.domain()) && found != operators().end() ? &found->second : nullptr;
  }

  const proto::Function* function_of(const proto::Node& node) const {
    const auto found = functions_.find({node.domain(), node.op_type(), node.overload()});
    return found == functions_.end() ? nullptr : found->second;
  }

  void refuse_unsupported_operators() const {
    std::map<std::string, std::vector<std::string>> layers;
    std::set<const proto::Function*> called;
    std::vector<const Nodes*> pending = {&context_.file.model().graph().node()};
    while (!pending.empty()) {
      const Nodes& body = *pending.back();
      pending.pop_back();
      for_each_node(body, [&](const Nodes& nodes, int position) {
        const proto::Node& node = nodes[position];
        if (const proto::Function* function = function_of(node)) {
          if (called.insert(function).second) pending.push_back(&function->node());
        } else if (operator_of(node) == nullptr) {
          const std::string domain = is_default_domain(node.domain()) ? "" : node.domain() + ".";
          layers[domain + node.op_type()].push_back(layer_name(nodes, position));
        }
      });
    }
    if (layers.empty()) return;
    std::string list;
    for (const auto& [type, names] : layers) {
      const std::string others = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
      list += fmt::format("\n  {} (node '{}'{})", type, names.front(), others);
    }
    refuse_with_remedy("these operators are not supported:{}\n{}", list,
                       "Export the model without them; `ingot list operators` shows what is supported.");
  }

  Tensor find(const std::string& name, Scope& innermost) {
    for (Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->tensors.find(name); found != scope->tensors.end()) return found->second;
      if (const auto initializer = scope->initializers.extract(name)) {
        const proto::Tensor& tensor = *initializer.mapped();
        scope->define(tensor.name(), context_.file.constant(context_.graph, tensor));
        return scope->tensors.at(name);
      }
    }
    refuse("nothing defines the tensor '{}'", name);
  }

  Tensor find_output(const std::string& name, Scope& scope) {
    const Tensor output = find(name, scope);
    if (!output.defined()) refuse("the output '{}' is an input that was left out", name);
    return output;
  }

  Outputs import_graph(const proto::Graph& graph, Scope& scope) {
    if (!graph.sparse_initializer().empty()) ops::unsupported("a sparse initializer");
    for (const proto::Tensor& tensor : graph.initializer()) scope.initializers[tensor.name()] = &tensor;
    import_nodes(graph.node(), scope);
    Outputs outputs;
    for (const proto::Value& output : graph.output()) outputs.push_back(find_output(output.name(), scope));
    return outputs;
  }

  void import_nodes(const Nodes& nodes, Scope& scope) {
    if (scope.depth > kMaxNesting)
      ops::unsupported("nesting functions and branches over {} deep", kMaxNesting);
    for (const int position : execution_order(nodes)) {
      if (++node_count_ > kMaxNodes) ops::unsupported("a model of over {} nodes", kMaxNodes);
      const std::string layer = scope.prefix + layer_name(nodes, position);
      context_.graph.current_layers = {layer};
      explain_errors(fmt::format("node '{}' ({})", layer, nodes[position].op_type()),
                     [&] { import_node(nodes[position], layer, scope); });
    }
  }

  static Attributes attributes_of(const proto::Node& node, const Scope& scope) {
    Attributes attributes;
    for (const proto::Attribute& attribute : node.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        attributes[attribute.name()] = &attribute;
      } else if (scope.arguments.contains(attribute.ref_attr_name())) {
        attributes[attribute.name()] = scope.arguments.at(attribute.ref_attr_name());
      }
    }
    return attributes;
  }

  void import_node(const proto::Node& node, const std::string& layer, Scope& scope) {
    std::vector<Tensor> inputs;
    for (const std::string& name : node.input())
      inputs.push_back(name.empty() ? Tensor() : find(name, scope));
    Outputs outputs;
    if (const proto::Function* function = function_of(node)) {
      Scope body{.opset = opset_of(function->opset_import(), scope.opset),
                 .depth = scope.depth + 1,
                 .prefix = layer + "/",
                 .arguments = attributes_of(node, scope)};
      outputs = call(*function, std::move(inputs), body);
    } else {
      if (scope.opset == 0) refuse("the model names no opset for the standard operators");
      const auto import_subgraph = [&](const proto::Graph& graph) {
        Scope inner{&scope, scope.opset, scope.depth + 1, scope.prefix, scope.arguments};
        return import_graph(graph, inner);
      };
      Node view(context_, scope.opset, std::move(inputs), node.output_size(), attributes_of(node, scope),
                import_subgraph);
      outputs = view.finish((*operator_of(node))(view));
    }
    for (int position = 0; position < node.output_size(); ++position) {
      if (node.output(position).empty()) continue;
      if (position >= std::ssize(outputs))
        ops::unsupported("output {} ('{}')", position, node.output(position));
      scope.define(node.output(position), outputs[position]);
    }
  }

  Outputs call(const proto::Function& function, std::vector<Tensor> inputs, Scope& body) {
    if (std::ssize(inputs) > function.input_size()) {
      refuse("it has {} inputs, but its function takes {}", inputs.size(), function.input_size());
    }
    inputs.resize(function.input_size());
    for (int k = 0; k < function.input_size(); ++k) body.define(function.input(k), inputs[k]);
    for (const proto::Attribute& fallback : function.attribute_proto())
      body.arguments.emplace(fallback.name(), &fallback);
    import_nodes(function.node(), body);
    Outputs outputs;
    for (const std::string& name : function.output()) outputs.push_back(find_output(name, body));
    return outputs;
  }

  Context context_;
  std::map<FunctionKey, const proto::Function*> functions_;
  int node_count_ = 0;
};

}  // namespace

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto section :
         {elementwise_operators, layer_operators, movement_operators, reduction_operators, resize_operators,
          transformer_operators, value_operators}) {
      all.merge(section());
    }
    return all;
  }();
  return table;
}

}  // namespace onnx

ir::Graph import_onnx(const std::filesystem::path& path, const InputShapes& input_shapes) {
  const Bytes contents = map_file(path);
  try {
    onnx::ModelFile file(path, contents);
    ir::Graph graph;
    explain_errors("in the main graph", [&] { onnx::Importer(file, graph).import_model(input_shapes); });
    return graph;
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const auto& [name, importer] : onnx::operators()) names.push_back(name);
  return names;
}

}  // namespace ingot::import
