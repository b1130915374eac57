// Fusion by rows. The nodes of a softmax or a norm, and the matmuls of attention around them, each make a row
// from the same row of the others. They become one step, which takes a strip of a few rows through all of
// them before the next, and keeps what lies between them in the thread's scratch.
#pragma once

#include <map>
#include <vector>

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

struct Strips {
  /// A node that computes one strip of a tensor.
  struct Stage {
    ir::TensorId node = 0;
    ir::Indices indices;  ///< of its elements in the whole tensor
    ir::Expr offset;      ///< of its bytes in scratch; undefined for the last, which writes the step's result
    ir::Expr position;    ///< of its elements there
  };

  ir::Shape grid;  ///< the axes that all stages share. A strip is `rows` of the last, and one of the others
  ir::Indices start;  ///< symbols, for the strip's place in the grid
  int64_t rows = 1;
  ir::Expr count;  ///< of its rows: a symbol, if the last axis is open
  std::vector<Stage> stages;
  std::vector<Stage> last_stages;  ///< for a shorter strip that ends a fixed axis
  ir::Expr bytes = 0;              ///< of scratch, for one strip
  int64_t macs = 0;
  double cycles = 0;

  ir::Expr strips_per_line() const { return ir::ceil_div(grid.back(), rows); }
  ir::Expr total() const { return ir::element_count({grid.begin(), grid.end() - 1}) * strips_per_line(); }
};

using StripsByStep = std::map<ir::TensorId, Strips>;

/// Turns the last node of each group into a Kernel node, whose empty body `kernels::generate_strips` stands
/// for. It comes after all other passes.
StripsByStep form_strips(ir::Graph& graph, const target::Target& target);

}  // namespace ingot::passes
