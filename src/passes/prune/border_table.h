// Padding makes a constant channel vary, but only near the border. So one position stands for all the others.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace ingot::passes {

class BorderTable {
 public:
  /// The values of a computed node that reads only constants. Nothing if they depend on a symbol.
  static std::optional<BorderTable> of(ir::Graph& graph, ir::Node node);

  /// The node's element.
  ir::Expr operator()(ir::Indices indices) const;

  ir::Tensor table;

 private:
  /// Position `margin` of the table stands for that of the node and the `skipped` after it.
  struct Axis {
    int64_t margin = 0;
    ir::Expr skipped = 0;
  };
  static Axis find_interior(const ir::Node& node, size_t axis);

  std::vector<Axis> axes_;
};

}  // namespace ingot::passes
