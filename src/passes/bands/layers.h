// The top of a graph as a line of layers: the memory that each takes, and the rows that it needs of others.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "ir/graph.h"

namespace ingot::passes::bands {

/// In instructions.
struct Times {
  double product = 1;    ///< of 8-bit operands in a matrix-like Contract
  double term = 1;       ///< of another reduction
  double operation = 1;  ///< of an epilogue or a map
  double copied_byte = 1;
};

/// What the memory planner and the kernels will do with the graph.
struct Setting {
  std::map<ir::TensorId, int64_t> scratch_bytes;  ///< of each kernel that takes some
  std::set<ir::TensorId> pinned;
  bool holds_ports = false;  ///< whether inputs and outputs lie in the workspace
  int64_t alignment = 1;
  Times times;

  int64_t aligned(int64_t bytes) const { return (bytes + alignment - 1) / alignment * alignment; }
};

/// A fraction in lowest terms.
struct Ratio {
  int64_t over = 1;
  int64_t under = 1;

  /// The whole number, or the reciprocal of one, that is nearest to a / b.
  static Ratio near(int64_t a, int64_t b);
  Ratio operator*(const Ratio& other) const;
  bool operator<(const Ratio& other) const { return over * other.under < other.over * under; }
  int64_t rounded_up() const { return (over + under - 1) / under; }
};

/// How a later layer reads one.
struct Use {
  int reader = 0;
  /// If both have rows, those that each of the reader's needs. Neither end ever moves back.
  std::vector<ir::Interval> rows;
  Ratio stride;  ///< about how far they move
  bool is_row_for_row = false;
};

struct Layer {
  ir::TensorId id = 0;
  std::vector<int> sources;
  std::vector<Use> uses;  ///< in the order of their readers
  bool is_fixed = false;  ///< whether no other layer may move past it, as for a check or a loop
  bool is_result = false;
  bool is_pinned = false;
  bool is_concat = false;

  int home = 0;       ///< the outermost Concat that it lies in, or else itself
  int64_t bytes = 0;  ///< of workspace, if it is a home
  int64_t scratch_bytes = 0;
  std::vector<int> overwritable;  ///< the sources whose place it can take, if nothing later reads them

  int64_t rows = 0;  ///< 0 if it cannot be in a band
  int axis = 0;      ///< that counts them
  int64_t row_bytes = 0;
  bool is_turned = false;  ///< whether a band has to make `axis` the outermost
  /// Not 0 for a layer that reduces over the rows of its source. Then `axis` is one of the reduction, so many
  /// terms along it make a row, and `row_bytes` is the size of all the accumulators.
  int64_t terms_per_row = 0;

  double time = 0;             ///< instructions, when it runs whole
  bool is_window = false;      ///< such as a pool or a depthwise convolution
  int64_t pixels_per_row = 1;  ///< a kernel computes `pixels_per_tile` of these together
  int64_t pixels_per_tile = 1;
};

using Layers = std::vector<Layer>;

/// The nodes of the top scope that compute something or hold others' results, and the inputs before them.
std::vector<ir::TensorId> scheduled_layers(const ir::Graph& graph);
/// `order` has those nodes, sources first.
Layers describe_layers(const ir::Graph& graph, const std::vector<ir::TensorId>& order,
                       const Setting& setting);

/// The element of a Concat's operand, as a Read of the tensor that it is a Reshape of.
ir::Expr element_of_part(const ir::Graph& graph, ir::TensorId part);

/// The order with the least peak of memory that a beam search finds. Of equals, it prefers the present one.
std::vector<ir::TensorId> order_for_memory(const Layers& layers);

}  // namespace ingot::passes::bands
