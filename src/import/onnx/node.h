// What an operator's importer sees of a node. Each accessor checks what it returns, and whatever no accessor
// was asked for is refused afterwards, so that nothing in a model is ever ignored by accident.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "import/onnx/containers.h"
#include "ir/evaluate.h"
#include "ops/sizes.h"

namespace ingot::proto {
class Attribute;
class Graph;
}  // namespace ingot::proto

namespace ingot::import::onnx {

using ir::DType;
using ir::Expr;
using ir::Indices;
using ir::Shape;
using ir::Tensor;
using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, const proto::Attribute*>;

class ModelFile;

/// An operator's results; a single one needs no braces.
struct Outputs : std::vector<Tensor> {
  using vector::vector;
  Outputs(const Tensor& only) : vector{only} {}                 // NOLINT(*-explicit-*)
  Outputs(std::vector<Tensor> all) : vector(std::move(all)) {}  // NOLINT(*-explicit-*)
};

/// What all nodes of a model share.
struct Context {
  ModelFile& file;
  ir::Graph& graph;
  ir::KnownElements known{graph};
  // What tells one random draw from another.
  Tensor runs;                   ///< state that counts them, once it is needed
  std::vector<Expr> iterations;  ///< of the loops around the current node
  uint32_t unseeded_nodes = 0;
  Containers containers{graph};
  /// Of the nodes that were refused, what they were not told: values that they asked for, and open sizes.
  std::vector<ir::TensorId> unknowns;
};

class Node {
 public:
  enum class AttributeType : uint8_t { Float = 1, Int, String, Tensor, Graph, Floats, Ints, Strings };
  using SubgraphImporter = std::function<Outputs(const proto::Graph&, const std::vector<Tensor>& inputs)>;

  /// An input that is left out is an undefined Tensor.
  Node(Context& context, int opset, std::vector<Tensor> inputs, int output_count, Attributes attributes,
       SubgraphImporter import_subgraph);

  ir::Graph& graph() const { return context_.graph; }
  ir::KnownElements& known() const { return context_.known; }
  Containers& containers() const { return context_.containers; }
  Context& context() const { return context_; }
  int opset() const { return opset_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return output_count_; }

  bool has_input(int position) const { return position < input_count() && inputs_[position].defined(); }
  void ignore_input(int position) { used_inputs_.insert(position); }
  /// For an operator that prepares its inputs, and then hands the node to another.
  void replace_input(int position, const Tensor& x);
  /// A tensor, or the stand-in for a sequence or an empty optional.
  Tensor value(int position);
  const Sequence& sequence(int position);
  /// A tensor of any type, as it is.
  Tensor input(int position);
  Tensor optional_input(int position) { return has_input(position) ? input(position) : Tensor(); }
  /// An input for arithmetic. A 16-bit float comes as float32, and if it is the first input, the node's
  /// float32 outputs are rounded back to its type.
  Tensor operand(int position);
  Tensor number(int position);  ///< the same, for floats and integers alone
  Tensor real(int position);    ///< the same, for floats alone
  Tensor whole(int position);   ///< for integers alone
  Tensor boolean(int position);
  /// All inputs, of which there is at least one, by one of the accessors above.
  std::vector<Tensor> all(Tensor (Node::*accessor)(int));
  /// The only element of an input, of its type: a Const if it is known, or else a Read.
  Expr scalar(int position);
  /// The same, as an expression in symbols and in the elements that only the run can know.
  Expr traced_scalar(int position);
  /// A list of integers. One that depends on data becomes a symbol within `allowed`.
  Shape dimensions(int position, ir::Interval allowed = {0, ops::kMaxDimension},
                   ops::Outside outside = ops::Outside::Fails);

  // Inputs that must be known at compile time.
  const std::vector<Expr>& elements(int position);
  Integers known_integers(int position);
  std::vector<float> known_reals(int position);
  /// A list that is an attribute before `opset`, and an input from then on.
  std::optional<Integers> moved_list(const std::string& name, int opset, int position);

  // Attributes. One without a fallback is required. Integers are within 32 bits, unless they are `wide`.
  bool has(const std::string& name) const { return attributes_.contains(name); }
  void ignore(const std::string& name) { used_attributes_.insert(name); }
  int64_t wide_integer(const std::string& name);
  Integers wide_integers(const std::string& name);
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {});
  Integers integers(const std::string& name, std::optional<Integers> fallback = {});
  bool flag(const std::string& name, bool fallback = false);
  int axis(int rank, std::optional<int64_t> fallback = {}) {
    return ops::to_axis(integer("axis", fallback), rank);
  }
  double real_attribute(const std::string& name, std::optional<double> fallback = {});
  std::vector<float> reals(const std::string& name);
  std::string text(const std::string& name, std::optional<std::string> fallback = {});
  DType dtype(const std::string& name);
  Tensor tensor(const std::string& name);
  std::vector<std::string> texts(const std::string& name);
  const proto::Graph& body(const std::string& name);
  /// Imports a body. It sees the tensors that this node does.
  Outputs call(const proto::Graph& body, const std::vector<Tensor>& inputs);
  /// The same, for a body that may also give sequences and optionals.
  Outputs call_for_values(const proto::Graph& body, const std::vector<Tensor>& inputs) {
    return import_subgraph_(body, inputs);
  }

  /// What a text attribute stands for. The first of the options is the default.
  template <class Value>
  Value choice(const std::string& name, std::initializer_list<std::pair<std::string_view, Value>> options) {
    const std::string chosen = text(name, std::string(options.begin()->first));
    for (const auto& [spelling, value] : options) {
      if (spelling == chosen) return value;
    }
    ops::unsupported("the value '{}' of the attribute '{}'", chosen, name);
  }

  /// Refuses what the operator left unread, and gives its outputs their final types.
  Outputs finish(Outputs outputs) const;
  /// After a refusal: adds to `Context::unknowns`.
  void note_unknowns() const;

 private:
  const proto::Attribute& attribute(const std::string& name, AttributeType type);
  [[noreturn]] void refuse_run_time_value(int position);

  Context& context_;
  int opset_;
  std::vector<Tensor> inputs_;
  int output_count_;
  Attributes attributes_;
  SubgraphImporter import_subgraph_;
  std::set<int> used_inputs_;
  std::set<int> inspected_inputs_;  ///< those whose values were asked for
  std::set<std::string> used_attributes_;
  DType float_output_ = DType::F32;
};

}  // namespace ingot::import::onnx
