#include "import/onnx/importer.h"

#include <algorithm>

#include "import/onnx/inputs.h"
#include "import/onnx/old_opsets.h"
#include "ops/facts.h"

namespace ingot::import::onnx {
namespace {

constexpr int kOldestOpset = 1;
constexpr int kNewestOpset = 29;
constexpr int kMaxNesting = 64;
constexpr int kMaxNodes = 1'000'000;

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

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

std::string full_type(const proto::Node& node) {
  return is_default_domain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

const Operator* operator_of(const proto::Node& node) {
  const auto found = operators().find(full_type(node));
  return found != operators().end() ? &found->second : nullptr;
}

Attributes attributes_of(const proto::Node& node, const Scope& scope) {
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

/// Whether it means the same in any scope.
bool is_self_contained(const proto::Graph& graph) {
  bool refers = false;
  for_each_node(graph.node(), [&](const Nodes& nodes, int position) {
    refers = refers || std::ranges::any_of(nodes[position].attribute(), &proto::Attribute::has_ref_attr_name);
  });
  return !refers && names_captured(graph).empty();
}

}  // namespace

void Scope::define(const std::string& name, const Tensor& tensor) {
  if (initializers.contains(name) || !tensors.emplace(name, tensor).second) {
    refuse("the tensor '{}' is defined twice", name);
  }
  if (tensor.defined() && tensor.node().name.empty()) tensor.node().name = prefix + name;
}

void Scope::define_outputs(const proto::Node& node, const Outputs& outputs) {
  for (int position = 0; position < node.output_size(); ++position) {
    if (node.output(position).empty()) continue;
    if (position >= std::ssize(outputs))
      ops::unsupported("output {} ('{}')", position, node.output(position));
    define(node.output(position), outputs[position]);
  }
}

Importer::Work Importer::Work::after(size_t count) const {
  return {nodes, {positions.begin() + static_cast<ptrdiff_t>(count), positions.end()}, wanted, then};
}

Importer::Importer(ModelFile& file, ir::Graph& graph, CustomOperators customs)
    : context_{file, graph}, customs_(std::move(customs)) {
  for (const proto::Function& function : file.model().functions()) {
    functions_[{function.domain(), function.name(), function.overload()}] = &function;
  }
}

void Importer::import_model(const InputShapes& input_shapes) {
  const proto::Model& model = context_.file.model();
  ir::Graph& graph = context_.graph;
  refuse_unsupported_operators();
  Scope scope{.opset = opset_of(model.opset_import(), 0)};
  import_inputs(model.graph(), input_shapes, graph);
  for (const ir::Port& input : graph.inputs) scope.define(input.name, graph.tensor(input.tensor));
  for (int position = 0; const Tensor& output : import_graph(model.graph(), scope, as_they_are)) {
    add_output(model.graph().output(position++).name(), output);
  }
  if (graph.outputs.empty()) refuse("there are no outputs");
  graph.current_layers.clear();
  graph.facts.clear();
}

void Importer::add_output(const std::string& name, const Tensor& value) {
  const Sequence* sequence = context_.containers.sequence_in(value);
  const bool is_list = sequence != nullptr && sequence->length().is_const();
  for (int k = 0; const Tensor& part : context_.containers.flatten({value}))
    context_.graph.outputs.push_back({is_list ? fmt::format("{}[{}]", name, k++) : name, part.id()});
}

bool Importer::is_branch(const proto::Node& node) {
  return is_default_domain(node.domain()) && node.op_type() == "If";
}

const proto::Function* Importer::function_of(const proto::Node& node) const {
  const auto found = functions_.find({node.domain(), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

void Importer::refuse_unsupported_operators() const {
  std::map<std::string, std::vector<std::string>> layers;
  bool has_custom = false;
  std::set<const proto::Function*> called;
  std::vector<const Nodes*> pending = {&context_.file.model().graph().node()};
  while (!pending.empty()) {
    const Nodes& body = *pending.back();
    pending.pop_back();
    for_each_node(body, [&](const Nodes& nodes, int position) {
      const proto::Node& node = nodes[position];
      if (const proto::Function* function = function_of(node)) {
        if (called.insert(function).second) {
          pending.push_back(&function->node());
          for (const proto::Attribute& fallback : function->attribute_proto())
            pending.push_back(&fallback.g().node());
        }
      } else if (operator_of(node) == nullptr && !is_branch(node) && !customs_.contains(full_type(node))) {
        if (node.domain() == "com.microsoft.nchwc" || node.domain() == "com.ms.internal.nhwc") {
          refuse_with_remedy("ONNX Runtime saved this model in a layout for one kind of processor ({}). {}",
                             node.domain(), "Use the original, or save it at the level ORT_ENABLE_EXTENDED.");
        }
        has_custom = has_custom || !is_default_domain(node.domain());
        layers[full_type(node)].push_back(layer_name(nodes, position));
      }
    });
  }
  if (layers.empty()) return;
  std::string list;
  for (const auto& [type, names] : layers) {
    const std::string others = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    list += fmt::format("\n  {} (node '{}'{})", type, names.front(), others);
  }
  refuse_with_remedy("these operators are not supported:{}\n{}{}", list,
                     "Export the model without them; `ingot list operators` shows what is supported.",
                     has_custom ? kCustomOperatorRemedy : "");
}

Tensor Importer::find(const std::string& name, Scope& innermost) {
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

Outputs Importer::find_all(const std::vector<std::string>& names, Scope& scope) {
  Outputs outputs;
  for (const std::string& name : names) {
    outputs.push_back(find(name, scope));
    if (!outputs.back().defined()) refuse("the output '{}' is an input that was left out", name);
  }
  return outputs;
}

Outputs Importer::import_graph(const proto::Graph& graph, Scope& scope, const Continuation& then) {
  scope.graph = &graph;
  if (!graph.sparse_initializer().empty()) ops::unsupported("a sparse initializer");
  for (const proto::Tensor& tensor : graph.initializer()) scope.initializers[tensor.name()] = &tensor;
  std::vector<std::string> wanted;
  for (const proto::Value& output : graph.output()) wanted.push_back(output.name());
  return import_nodes({graph.node(), execution_order(graph.node()), std::move(wanted), then}, scope);
}

Outputs Importer::import_subgraph(const proto::Graph& graph, const std::vector<Tensor>& inputs, Scope& outer,
                                  const Continuation& then) {
  // Old files list a graph's initializers among its inputs, last.
  if (std::ssize(inputs) > graph.input_size() ||
      std::ssize(inputs) < graph.input_size() - graph.initializer_size())
    refuse("its body has {} inputs, but is given {}", graph.input_size(), inputs.size());
  Scope scope = outer.inner();
  for (int k = 0; const Tensor& input : inputs) scope.define(graph.input(k++).name(), input);
  return import_graph(graph, scope, then);
}

Outputs Importer::import_nodes(Work work, Scope& scope) {
  if (scope.depth > kMaxNesting) ops::unsupported("nesting functions and branches over {} deep", kMaxNesting);
  std::set<int> postponed;
  for (size_t done = 0; done < work.positions.size();) {
    const int position = work.positions[done];
    const proto::Node& node = work.nodes[position];
    if (!postponed.contains(position)) {
      try {
        import_node(work.nodes, position, scope);
        ++done;
      } catch (const RanksDiffer&) {
        if (!is_branch(node) && function_of(node) == nullptr) throw;
        // What does not depend on it need not be imported twice.
        postponed.insert(position);
        postpone(work.nodes, std::span(work.positions).subspan(done));
      }
      continue;
    }
    const size_t count = rejoin(work.after(done), scope);
    if (count == 0) return fork(work.after(done), scope);
    done += count;
  }
  return work.then(find_all(work.wanted, scope));
}

Outputs Importer::import_node(const Nodes& nodes, int position, Scope& scope, const Continuation& then) {
  if (++node_count_ > kMaxNodes)
    refuse_with_remedy("the model has over {} nodes. Split it into parts.", kMaxNodes);
  const proto::Node& node = nodes[position];
  const std::string layer = scope.prefix + layer_name(nodes, position);
  context_.graph.current_layers = {layer};
  return explain_errors(fmt::format("node '{}' ({})", layer, node.op_type()), [&] {
    const Continuation next = then ? then : as_they_are;
    Outputs outputs;
    if (function_of(node) != nullptr) {
      outputs = call(node, layer, scope, next);
    } else if (is_branch(node)) {
      outputs = import_branches(choice_of(nodes, position, scope), scope, next);
    } else {
      outputs = next(apply_operator(node, scope));
    }
    if (!then) scope.define_outputs(node, outputs);
    return outputs;
  });
}

Outputs Importer::apply_operator(const proto::Node& node, Scope& scope) {
  if (const auto custom = customs_.find(full_type(node)); custom != customs_.end())
    return call_custom(custom->second, node, attributes_of(node, scope), scope);
  Node view = view_of(node, scope);
  try {
    upgrade_old_node(node.op_type(), view);
    return view.finish((*operator_of(node))(view));
  } catch (const UserError&) {
    view.note_unknowns();
    throw;
  }
}

std::vector<Tensor> Importer::inputs_of(const proto::Node& node, Scope& scope) {
  std::vector<Tensor> inputs;
  for (const std::string& name : node.input()) {
    const Tensor input = name.empty() ? Tensor() : find(name, scope);
    inputs.push_back(input.defined() && context_.containers.is_tensor(input) ? ops::given_facts(input)
                                                                             : input);
  }
  return inputs;
}

Node Importer::view_of(const proto::Node& node, Scope& scope) {
  if (scope.opset == 0 && is_default_domain(node.domain()))
    refuse("the model names no opset for the standard operators");
  const auto import_body = [this, &scope](const proto::Graph& body, const std::vector<Tensor>& inputs) {
    const std::vector<std::string> layers = context_.graph.current_layers;
    Outputs outputs = import_subgraph(body, inputs, scope, as_they_are);
    context_.graph.current_layers = layers;
    return outputs;
  };
  return {context_,   scope.opset, inputs_of(node, scope), node.output_size(), attributes_of(node, scope),
          import_body};
}

Outputs Importer::call(const proto::Node& node, const std::string& layer, Scope& scope,
                       const Continuation& then) {
  const proto::Function& function = *function_of(node);
  if (std::ranges::count(scope.calls, &function) > 0) {
    refuse_with_remedy("node '{}': the function '{}' calls itself, which ONNX forbids. Export it as a Loop.",
                       layer, function.name());
  }
  for (const proto::Attribute& attribute : node.attribute()) {
    if (!is_self_contained(attribute.g()))
      ops::unsupported("passing a function the graph '{}', which uses its surroundings,", attribute.name());
  }
  std::vector<Tensor> inputs = inputs_of(node, scope);
  if (std::ssize(inputs) > function.input_size()) {
    refuse("it has {} inputs, but its function takes {}", inputs.size(), function.input_size());
  }
  inputs.resize(function.input_size());
  Scope body{.opset = opset_of(function.opset_import(), scope.opset),
             .depth = scope.depth + 1,
             .prefix = layer + "/",
             .arguments = attributes_of(node, scope),
             .calls = scope.calls};
  body.calls.push_back(&function);
  for (int k = 0; k < function.input_size(); ++k) body.define(function.input(k), inputs[k]);
  for (const proto::Attribute& fallback : function.attribute_proto())
    body.arguments.emplace(fallback.name(), &fallback);
  return import_nodes({function.node(),
                       execution_order(function.node()),
                       {function.output().begin(), function.output().end()},
                       then},
                      body);
}

}  // namespace ingot::import::onnx
