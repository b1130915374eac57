// The graph: SSA tensors, each defined by one node from a closed set.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"
#include "ir/shape.h"
#include "support/bytes.h"

namespace ingot::ir {

using TensorId = int;

struct Function;

enum class NodeKind : uint8_t {
  Input,
  Constant,
  State,      ///< a value that lives between runs, as a run finds it; `data` is what it starts as
  Compute,    ///< out[i] = value(i, accumulator), where accumulator = reducer over r of term(i, r), if any
  Contract,   ///< the same, where accumulator = the sum over r of term(i, r) * weight(i, r)
  Reshape,    ///< the elements of its operand, in the same order
  Concat,     ///< its operands, joined along `axis`
  Kernel,     ///< what `body` writes, given its operands: for work that is not one formula for each element
  Size,       ///< gives `symbol` the value of its scalar operand or, if it has none, of its Loop's iteration
  If,         ///< runs the first of its regions if its scalar operand is true, and else the second
  Loop,       ///< runs its region `trips` times, carrying values that start as its operands
  Parameter,  ///< a carried value, as an iteration finds it
  Result,     ///< result number `axis` of its operand, an If or a Loop
};

/// A scalar Bool tensor that must be true, or the run fails with `message`.
struct Check {
  TensorId condition = 0;
  std::string message;
};

/// A branch or a loop's body. It has no list of nodes: they are what it needs and nothing else does (see
/// schedule.h), and they read tensors from outside like any others.
struct Region {
  std::vector<Check> checks;
  /// Of a Loop: the next carried values, then those that are stacked along a new first axis. A branch that
  /// always fails has none.
  std::vector<TensorId> results;
  Interval origins;  ///< of the nodes that were built in it, or in the regions inside it
};

struct Node {
  NodeKind kind = NodeKind::Compute;
  DType dtype = DType::F32;
  Shape shape;
  std::string name;                 ///< of the tensor in the source model, if it has one
  std::vector<std::string> layers;  ///< the source model's nodes whose work this does

  Bytes data;  ///< Constant: row-major, little-endian

  std::vector<TensorId> operands;  ///< of all kinds that are not computed
  int axis = 0;

  Expr value;
  Expr term;    ///< undefined without a reduction
  Expr weight;  ///< both it and `term` are cast to `accumulator_type` before they are multiplied
  Shape reduction;
  Op reducer = Op::Add;  ///< Add, Mul, Min or Max; And or Or on Bool
  DType accumulator_type = DType::F32;
  /// For each axis, how many neighbouring outputs are best computed together; empty leaves it to the kernel.
  std::vector<int64_t> tile;

  /// Of a Kernel. Its parameters point to the output and then to each operand, all dense and row-major.
  std::shared_ptr<const Function> body;
  Expr scratch_bytes = 0;  ///< that `body` needs

  std::vector<Region> regions;
  std::vector<TensorId> parameters;  ///< of a Loop: a Parameter for each operand, then its iteration's Size
  Expr trips;
  bool stops_early = false;  ///< whether a Loop also ends when its first carried value is false
  Expr symbol;
  int origin = 0;  ///< the region that it was built in, so that equal nodes of different ones stay apart
  /// Whether a Loop passes rows through some layers. A carried value then changes its number of rows, and is
  /// overwritten where it lies: the turns of the body's nodes make that safe.
  bool is_band = false;
  int turn = 0;  ///< unless it is 0, the node runs after those with earlier turns

  bool is_computed() const { return kind == NodeKind::Compute || kind == NodeKind::Contract; }
  /// Whether generated code writes it.
  bool is_step() const { return is_computed() || kind == NodeKind::Kernel; }
  /// Whether its operands lie inside it.
  bool is_container() const { return kind == NodeKind::Reshape || kind == NodeKind::Concat; }
  /// Whether the host program gives it its value, and no kernel or data does.
  bool is_control() const { return kind >= NodeKind::Size; }
  bool reduces() const { return term.defined(); }

  /// The variables of `value`, `term` and `weight`. An axis of extent 1 is the constant 0.
  Indices axes() const;
  Indices reduction_axes() const;
  Expr accumulator() const;

  /// What the reducer combines: `term`, or a Contract's product.
  Expr summand() const;
  /// The Reads of `value`, `term` and `weight`.
  std::vector<Expr> reads() const;
  /// The distinct tensors that this one is made from.
  std::vector<TensorId> sources() const;
  /// The tensors that it names, as opposed to those that it reads: operands, parameters and regions' results.
  std::vector<TensorId*> references();
  /// Replaces each of `value`, `term` and `weight` that is defined.
  void transform(const std::function<Expr(const Expr&)>& change);
};

Indices axes_of(const Shape& shape);
/// The value that a reduction of nothing has.
Expr identity_of(Op reducer, Type type);
inline TensorId tensor_of(const Expr& read) { return static_cast<TensorId>(read.attribute()); }

/// real = scale * (integer - zero_point), for the whole tensor or along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;
};

/// An input or output of the model.
struct Port {
  std::string name;
  TensorId tensor = 0;
  std::optional<Quantization> quantization;
};

/// A State node, and the tensor whose value the next run finds in it.
struct StateUpdate {
  TensorId state = 0;
  TensorId next = 0;
};

class Graph;

/// A handle on a node, for building others from it.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Graph& graph, TensorId id) : graph_(&graph), id_(id) {}

  bool defined() const { return graph_ != nullptr; }
  Graph& graph() const { return *graph_; }
  TensorId id() const { return id_; }
  Node& node() const;
  DType dtype() const { return node().dtype; }
  const Shape& shape() const { return node().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end.
  const Expr& dim(int axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }

  /// One element. The indices must be in bounds, unless a Select guards the Read.
  Expr operator()(const Indices& indices) const;
  /// One element, or `padding` where the indices are out of bounds.
  Expr padded(const Indices& indices, const Expr& padding) const;

 private:
  Graph* graph_ = nullptr;
  TensorId id_ = 0;
};

using ElementFunction = std::function<Expr(const Indices& i)>;
using TermFunction = std::function<Expr(const Indices& i, const Indices& r)>;

/// Nodes keep their ids and addresses for good. A pass redefines a tensor by assigning to its node, and what
/// nothing uses any more is simply left out of `order()`.
class Graph {
 public:
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StateUpdate> updates;
  std::vector<Check> checks;
  /// While it is being built: conditions that hold at this point, being checked or those of enclosing
  /// branches.
  std::vector<Expr> facts;
  /// New nodes that name no layers of their own are credited to these.
  std::vector<std::string> current_layers;

  Tensor input(std::string name, DType dtype, Shape shape);
  Tensor constant(DType dtype, Shape shape, Bytes data);
  /// A tensor from scalar Exprs in row-major order, each cast to `dtype`. They may hold symbols.
  Tensor from_elements(DType dtype, Shape shape, const std::vector<Expr>& elements);
  Tensor compute(Shape shape, const ElementFunction& value);
  Tensor reduce(Shape shape, Op reducer, Shape reduction, const TermFunction& term);
  /// `term` and `weight` should each be one (padded) Read. Axis roles follow from which of them an axis
  /// indexes; the weight's own axis is the one that gets vectorised.
  Tensor contract(Shape shape, DType accumulator_type, Shape reduction, const TermFunction& term,
                  const TermFunction& weight);
  Tensor reshape(const Tensor& source, Shape shape);
  Tensor concat(const std::vector<Tensor>& parts, int axis);
  Tensor add(Node node);
  /// For passes: the nodes that are added from now on do part of the work of `node`, in its region.
  void work_for(const Node& node);

  /// A new symbol for the value of a one-element integer tensor, clamped to `bounds`.
  Expr size_from(const Tensor& scalar, Interval bounds);

  /// Builds a region's nodes and returns its results. The checks that it adds go to the region.
  using BranchBody = std::function<std::vector<Tensor>()>;
  /// The branches' results must agree in type and rank; a dimension in which they differ becomes a new
  /// symbol. A branch that always fails a check may return nothing.
  std::vector<Tensor> branch(const Tensor& condition, const BranchBody& then, const BranchBody& otherwise);

  struct Iteration {
    std::vector<Tensor> carried;
    std::vector<Tensor> stacked;
    Tensor go_on;  ///< defined if the loop's `go` is
  };
  using LoopBody = std::function<Iteration(const Expr& iteration, const std::vector<Tensor>& carried)>;
  /// Iterates `trips` times or, if `go` is defined, until that or `go_on` is false. Returns the last carried
  /// values, then the stacks. If a carried value changes shape, `body` is called again with symbols in it.
  std::vector<Tensor> loop(const Expr& trips, const Tensor& go, const std::vector<Tensor>& initial,
                           const LoopBody& body);

  Node& operator[](TensorId id) { return nodes_[id]; }
  const Node& operator[](TensorId id) const { return nodes_[id]; }
  Tensor tensor(TensorId id) { return {*this, id}; }
  int size() const { return static_cast<int>(nodes_.size()); }

  /// The symbols in the inputs' shapes, as they first occur. Each such dimension is a symbol and nothing
  /// more.
  std::vector<Expr> input_symbols() const;
  /// The tensors of the checks and the outputs.
  std::vector<TensorId> results() const;
  /// A node's sources, and the Sizes that define its symbols.
  std::vector<TensorId> dependencies(TensorId id) const;
  /// The nodes that `roots` need, sources first. By default, the roots are the results.
  std::vector<TensorId> order(const std::vector<TensorId>& roots) const;
  std::vector<TensorId> order() const { return order(results()); }

 private:
  Tensor add_size(std::vector<TensorId> operands, Interval bounds);
  Region build_region(const BranchBody& body);
  Tensor result_of(const Tensor& control, size_t position, DType dtype, Shape shape);

  std::deque<Node> nodes_;
  std::unordered_map<Expr, TensorId> sizes_;  ///< by symbol
  int origin_ = 0;
  int origin_count_ = 1;
};

inline Node& Tensor::node() const { return (*graph_)[id_]; }

Expr read(const Graph& graph, TensorId tensor, Indices indices);
/// The element at `indices` in terms of the node's sources, for a Reshape, a Concat, or a Compute without a
/// reduction.
Expr element_of(const Graph& graph, const Node& node, const Indices& indices);

std::string to_string(const Graph& graph);
/// Throws InternalError, naming the node, unless the graph is well formed.
void verify(const Graph& graph);

}  // namespace ingot::ir
