// Questions that several passes ask of a graph.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/rewrite.h"

namespace ingot::passes {

/// For each tensor that the results need, whether it can be computed at compile time.
std::vector<bool> find_constants(const ir::Graph& graph);

/// Whether all the tensors that an Expr reads are.
bool reads_only_constants(const std::vector<bool>& constant, const ir::Expr& expr);

/// Typical sizes, for cost models.
int64_t element_estimate(const ir::Shape& shape);
int64_t byte_estimate(const ir::Node& node);

std::vector<std::string> merged_layers(const ir::Node& producer, const ir::Node& consumer);

/// Binds a node's output axes and its reduction axes.
ir::Bindings bind_axes(const ir::Node& node, const ir::Indices& outputs, const ir::Indices& steps);

/// The same node, with one reduction axis for its two innermost.
ir::Node with_inner_axes_joined(ir::Node node);

/// Makes a map of a node that reduces, with `sum` for its accumulator.
void replace_sum(ir::Node& node, const ir::Expr& sum);

/// The one operation in `root` that has `part` as an operand; undefined if there are more, or none.
ir::Expr sole_user(const ir::Expr& root, const ir::Expr& part);

/// The row-major position that a Read refers to.
ir::Expr position_of(const ir::Graph& graph, const ir::Expr& read);
/// Whether each output of `node` reads the element at its own position, of a tensor of the same size.
bool reads_in_order(const ir::Graph& graph, const ir::Node& node, const ir::Expr& read);

/// Whether the node only moves elements or pads them.
bool is_view(const ir::Node& node);
/// Replaces Reads of the nodes that `wanted` accepts by those nodes' elements.
ir::Expr inline_reads(const ir::Graph& graph, const ir::Expr& expr,
                      const std::function<bool(ir::TensorId)>& wanted);

/// `inside ? read : padding`
struct PaddedRead {
  ir::Expr read;
  ir::Expr inside;
  ir::Expr padding;
};
std::optional<PaddedRead> as_padded_read(const ir::Expr& expr);

/// The least and the greatest element of a constant integer tensor.
ir::Interval range_of_constant(ir::Graph& graph, ir::TensorId constant);
/// Whether a Contract's weights can be computed now.
bool has_known_weights(const std::vector<bool>& constant, const ir::Node& node);
/// The largest magnitude that the sums of such a Contract can have, if its operands are small integers.
int64_t largest_sum(ir::Graph& graph, const ir::Node& node);

/// A new tensor that holds `value` for each value of `variables`, and the Read that stands for `value`.
ir::Expr materialize(ir::Graph& graph, const ir::Expr& value, const ir::Indices& variables,
                     const ir::Shape& extents);
/// The same over just those of a node's axes that `value` uses: reduction axes first, then the outputs'.
ir::Expr materialize(ir::Graph& graph, const ir::Expr& value, const ir::Node& node);

}  // namespace ingot::passes
