#include "driver/pins.h"

#include <algorithm>
#include <set>

#include "passes/analysis.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

using ir::Graph;
using ir::TensorId;

TensorId find_tensor(const Graph& graph, const std::string& name) {
  std::vector<ir::Port> named = graph.inputs;
  named.insert(named.end(), graph.outputs.begin(), graph.outputs.end());
  for (const TensorId id : graph.order()) named.push_back({graph[id].name, id});
  std::vector<std::string> known;
  for (const ir::Port& tensor : named) {
    if (tensor.name.empty()) continue;
    if (tensor.name == name) return tensor.tensor;
    known.push_back(tensor.name);
  }
  refuse("--pin-tensor names '{}', which is no tensor that the model uses; {}", name,
         suggestion(name, known));
}

/// The layers that read a constant, or what is made from it alone.
std::set<std::string> layers_that_read(const Graph& graph, TensorId weight,
                                       const std::vector<bool>& constant) {
  std::set<TensorId> derived = {weight};
  std::set<std::string> layers;
  for (const TensorId id : graph.order()) {
    if (std::ranges::none_of(graph[id].sources(), [&](TensorId source) { return derived.contains(source); }))
      continue;
    if (constant[id]) {
      derived.insert(id);
    } else {
      layers.insert(graph[id].layers.begin(), graph[id].layers.end());
    }
  }
  return layers;
}

std::optional<int> position_of(const std::vector<target::Pool>& pools, const std::string& name) {
  const auto found = std::ranges::find(pools, name, &target::Pool::name);
  return found == pools.end() ? std::nullopt : std::optional<int>(found - pools.begin());
}

}  // namespace

Pins::Pins(Graph& graph, const target::Pools& pools, bool ports_in_workspace) {
  std::vector<ir::Port> held;
  for (const auto& [name, pool] : pools.pins) {
    const TensorId tensor = find_tensor(graph, name);
    if (const std::vector<bool> constant = passes::find_constants(graph); constant[tensor]) {
      const std::optional<int> position = position_of(pools.constant, pool);
      if (!position)
        refuse("'{}' is constant, so pin it to one of --constant-pools, not to '{}'", name, pool);
      for (const std::string& layer : layers_that_read(graph, tensor, constant)) {
        if (layer_pools_.try_emplace(layer, *position).first->second != *position) {
          refuse("the weights of the layer '{}' are stored together; pin them to one pool", layer);
        }
      }
      continue;
    }
    const std::optional<int> position = position_of(pools.workspace, pool);
    if (!position)
      refuse("'{}' is not constant, so pin it to one of --workspace-pools, not to '{}'", name, pool);
    const auto count_in = [&](const auto& ports) {
      return std::ranges::count(ports, tensor, &ir::Port::tensor);
    };
    if (!ports_in_workspace && count_in(graph.inputs) + count_in(graph.outputs) > 0) {
      refuse("the firmware places '{}' itself; to pin it, add --pass-config tir.usmp.use_workspace_io=1",
             name);
    }
    held.push_back({name, tensor});
    activation_pools_.push_back(std::max<int>(std::ssize(pools.constant), 1) + *position);
  }
  graph.outputs.insert(graph.outputs.end(), held.begin(), held.end());
}

memory::Pins Pins::resolve(Graph& graph) const {
  const std::vector<ir::Port> held(graph.outputs.end() - std::ssize(activation_pools_), graph.outputs.end());
  graph.outputs.resize(graph.outputs.size() - held.size());
  const std::vector<TensorId> order = graph.order();
  memory::Pins pools;
  for (size_t i = 0; i < held.size(); ++i) {
    // What was held may be a view, in the model's layout, of what is stored.
    TensorId tensor = held[i].tensor;
    while (std::ranges::count(order, tensor) == 0 && graph[tensor].kind != ir::NodeKind::Input) {
      if (graph[tensor].kind != ir::NodeKind::Reshape && !passes::is_view(graph[tensor])) break;
      if (graph[tensor].sources().size() != 1) break;
      tensor = graph[tensor].sources().front();
    }
    if (std::ranges::count(order, tensor) == 0 && graph[tensor].kind != ir::NodeKind::Input) {
      refuse("'{}' is never stored, since the layers that read it compute it; pin another tensor",
             held[i].name);
    }
    if (pools.try_emplace(tensor, activation_pools_[i]).first->second != activation_pools_[i]) {
      refuse("'{}' is a view of another pinned tensor; pin both to one pool", held[i].name);
    }
    if (graph[tensor].name.empty()) graph[tensor].name = held[i].name;
  }
  for (const TensorId id : order) {
    for (const std::string& layer : graph[id].layers) {
      if (!layer_pools_.contains(layer)) continue;
      for (const TensorId source : graph[id].sources()) {
        if (graph[source].kind == ir::NodeKind::Constant) pools.try_emplace(source, layer_pools_.at(layer));
      }
    }
  }
  return pools;
}

}  // namespace ingot::driver
