// The reference interpreter of graphs. It also folds constants.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ingot::ir {

using Values = std::unordered_map<TensorId, Bytes>;

/// Computes one node with a static shape. `values` holds those of its sources that are not Constants.
Bytes evaluate_node(const Graph& graph, const Node& node, const Values& values = {});

/// Computes `wanted`, in that order, from the values of the Inputs that they need.
std::vector<Bytes> evaluate(const Graph& graph, const std::vector<TensorId>& wanted, Values inputs = {});

/// Runs the model on its inputs, in model order. A failed check is a UserError.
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
