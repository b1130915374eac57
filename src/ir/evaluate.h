// The reference interpreter of graphs. It also folds constants.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "ir/rewrite.h"

namespace ingot::ir {

using Values = std::unordered_map<TensorId, Bytes>;

/// A tensor's value in one run.
struct Array {
  std::vector<int64_t> shape;
  Bytes data;
};

/// The sizes that a shape has when its symbols have these values.
std::vector<int64_t> extents_of(const Shape& shape, const Bindings& symbols);

/// Computes one node that is not an Input or part of control flow. `values` holds those of its sources that
/// are not Constants.
Bytes evaluate_node(const Graph& graph, const Node& node, const Values& values = {},
                    const Bindings& symbols = {});

/// Computes `wanted`, in that order, from the values of the Inputs that they need, whose shapes are static.
std::vector<Bytes> evaluate(const Graph& graph, const std::vector<TensorId>& wanted, Values inputs = {});

/// Runs the model on its inputs, in model order, and returns its outputs. An input that contradicts the
/// model's dimensions is a UserError, and so is a failed check.
std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs);
/// The same, for other tensors. None may be inside a branch or a loop.
std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs,
                             const std::vector<TensorId>& wanted);
/// The same, for a model whose inputs have static shapes.
std::vector<Bytes> run(const Graph& graph, const std::vector<Bytes>& inputs);

/// The element of a Constant at a row-major position, as a Const.
Expr constant_element(const Node& constant, int64_t position);

/// Finds the elements of tensors that do not depend on the values of inputs, such as shapes and axes.
class KnownElements {
 public:
  explicit KnownElements(const Graph& graph) : graph_(graph) {}

  /// Row-major. Integers come as Index Exprs, which may hold symbols; the rest keep their types.
  const std::optional<std::vector<Expr>>& of(TensorId tensor);

 private:
  std::optional<std::vector<Expr>> derive(const Node& node) const;

  const Graph& graph_;
  std::unordered_map<TensorId, std::optional<std::vector<Expr>>> known_;
};

}  // namespace ingot::ir
