// Walks a model's nodes, binding names to tensors. Local functions are inlined on the way.
#pragma once

#include <span>
#include <unordered_map>

#include "import/custom_operators.h"
#include "import/errors.h"
#include "import/input_shapes.h"
#include "import/onnx/model_file.h"
#include "import/onnx/operators.h"
#include "import/onnx/order.h"

namespace ingot::import::onnx {

/// The names that a graph or a function's body sees.
struct Scope {
  Scope* outer = nullptr;  ///< of a subgraph
  int opset = 0;
  int depth = 0;
  std::string prefix;                         ///< of layer names: the calls that led here
  Attributes arguments;                       ///< of the enclosing function
  std::vector<const proto::Function*> calls;  ///< that led here
  std::unordered_map<std::string_view, Tensor> tensors;
  /// Decoded on first use, so that an unused one may be of any type.
  std::unordered_map<std::string_view, const proto::Tensor*> initializers;

  const proto::Graph* graph = nullptr;  ///< whose declarations it holds, if any

  Scope inner() { return {this, opset, depth + 1, prefix, arguments, calls}; }
  void define(const std::string& name, const Tensor& tensor);
  void define_outputs(const proto::Node& node, const Outputs& outputs);
};

/// The results of a branch have no one rank, or its sequences no one length, so that what follows must be
/// imported inside it.
class RanksDiffer : public ErrorWithRemedy {
 public:
  using ErrorWithRemedy::ErrorWithRemedy;
};

class Importer {
 public:
  Importer(ModelFile& file, ir::Graph& graph, CustomOperators customs = {});

  void import_model(const InputShapes& input_shapes);
  /// See `Context::unknowns`.
  const std::vector<ir::TensorId>& unknowns() const { return context_.unknowns; }

 private:
  /// Imports what follows a node or a graph, given its outputs.
  using Continuation = std::function<Outputs(const Outputs&)>;

  /// Nodes that are yet to be imported, and what then becomes of the tensors that are wanted from them.
  struct Work {
    const Nodes& nodes;
    std::vector<int> positions;
    std::vector<std::string> wanted;
    Continuation then;

    Work after(size_t count) const;
  };

  /// An If, ready to be imported.
  struct Choice {
    Tensor flag;
    Expr condition;  ///< the flag's element, traced
    std::array<const proto::Graph*, 2> bodies;
    std::string layer;

    Expr leads_to(size_t side) const { return side == 0 ? condition : ~condition; }
  };

  /// What trying both sides of an If, and the nodes after it, has shown.
  struct Trial {
    std::optional<size_t> length;  ///< how many nodes, counting the If, it takes for the sides to agree
    std::optional<size_t> failed_side;
    std::string failure;
  };

  static Outputs as_they_are(const Outputs& outputs) { return outputs; }
  static bool is_branch(const proto::Node& node);
  const proto::Function* function_of(const proto::Node& node) const;
  void refuse_unsupported_operators() const;

  void add_output(const std::string& name, const Tensor& value);
  Tensor find(const std::string& name, Scope& innermost);
  Outputs find_all(const std::vector<std::string>& names, Scope& scope);
  Outputs import_graph(const proto::Graph& graph, Scope& scope, const Continuation& then);
  Outputs import_subgraph(const proto::Graph& graph, const std::vector<Tensor>& inputs, Scope& outer,
                          const Continuation& then);
  Outputs import_nodes(Work work, Scope& scope);
  /// Without a continuation, it defines the node's outputs in the scope.
  Outputs import_node(const Nodes& nodes, int position, Scope& scope, const Continuation& then = {});
  Outputs call(const proto::Node& node, const std::string& layer, Scope& scope, const Continuation& then);
  Outputs apply_operator(const proto::Node& node, Scope& scope);
  std::vector<Tensor> inputs_of(const proto::Node& node, Scope& scope);
  Node view_of(const proto::Node& node, Scope& scope);

  // In custom.cpp.
  Outputs call_custom(const CustomOperator& custom, const proto::Node& node, const Attributes& attributes,
                      Scope& scope);

  // In branches.cpp.
  Choice choice_of(const Nodes& nodes, int position, Scope& scope);
  Outputs import_branches(const Choice& choice, Scope& scope, const Continuation& then);
  Tensors reconcile(const Choice& choice, const Outputs& first, const Outputs& second);
  void rule_out(const Choice& choice, size_t side, const std::string& reason);
  Trial try_sides(const Choice& choice, const Work& work, Scope& scope);
  Outputs fork(const Work& work, Scope& scope);
  size_t rejoin(const Work& work, Scope& scope);

  Context context_;
  CustomOperators customs_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const proto::Function*>
      functions_;
  int node_count_ = 0;
  int fork_count_ = 0;
};

}  // namespace ingot::import::onnx
