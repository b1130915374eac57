#include "driver/verify/layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/schedule.h"
#include "passes/analysis.h"

namespace ingot::driver {

using ir::TensorId;

Layers::Layers(const ir::Graph& graph) {
  const std::vector<bool> constant = passes::find_constants(graph);
  const ir::Schedule schedule(graph);
  for (const TensorId id : schedule.nodes_in(ir::Schedule::kTop)) {
    const ir::Node& node = graph[id];
    const bool is_given = node.kind == ir::NodeKind::Input || node.kind == ir::NodeKind::State;
    if (!node.name.empty() && !is_given && !constant[id]) tensors_.push_back(id);
  }
  std::ranges::sort(tensors_);
  std::map<TensorId, size_t> positions;
  for (size_t i = 0; i < size(); ++i) positions[tensors_[i]] = i;

  last_readers_.resize(size());
  for (size_t reader = 0; reader <= size(); ++reader) {
    std::vector<TensorId> pending;
    const auto open = [&](TensorId id) {
      if (graph[id].kind == ir::NodeKind::Contract && !constant[id])
        trunk_size_ = std::min(reader + 1, size());
      std::ranges::copy(graph.dependencies(id), std::back_inserter(pending));
    };
    if (reader < size()) {
      open(tensors_[reader]);
    } else {
      std::ranges::transform(graph.outputs, std::back_inserter(pending), &ir::Port::tensor);
    }
    for (std::set<TensorId> seen; !pending.empty();) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (positions.contains(id)) {
        last_readers_[positions[id]] = reader;
      } else if (seen.insert(id).second) {
        open(id);
      }
    }
  }
}

std::vector<TensorId> Layers::cut_after(size_t count) const {
  std::vector<TensorId> cut;
  for (size_t i = 0; i < count; ++i) {
    if (last_readers_[i] >= count || i + 1 == count) cut.push_back(tensors_[i]);
  }
  return cut;
}

}  // namespace ingot::driver
