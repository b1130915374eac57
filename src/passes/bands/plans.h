// The ways to trade time for memory: an order for the layers, and bands among them.
#pragma once

#include <memory>

#include "passes/bands/band.h"

namespace ingot::passes::bands {

/// Rewrites dense layers on large feature maps so that they can end a band. Comes before `pack_operands`.
void split_dense_layers(ir::Graph& graph);

/// The layers from `first` to `last`, as a band.
struct Cut {
  int first = 0;
  int last = 0;
  Ratio rate;
  bool shares_buffers = false;
};

struct Plan {
  int64_t bytes = 0;    ///< the most workspace that is in use at once
  double slowdown = 0;  ///< the bands' extra instructions, as a share of the model's
  std::shared_ptr<const Layers> layers;
  std::vector<Cut> cuts;
};

/// From one without bands on, each is the fastest that takes less memory than the last, by estimate. Needs
/// `insert_copies` to have run.
std::vector<Plan> find_plans(const ir::Graph& graph, const Setting& setting);

/// Forms the bands, and gives every layer its turn.
Origins apply_plan(ir::Graph& graph, const Plan& plan, const Setting& setting);

}  // namespace ingot::passes::bands
