#include "driver/inspect/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ir/schedule.h"
#include "passes/analysis.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;
using ir::NodeKind;
using ir::TensorId;

class PlanWriter {
 public:
  PlanWriter(const ir::Graph& graph, const executor::HostProgram& host)
      : graph_(graph), host_(host), schedule_(graph) {
    for (int step = 0; const TensorId id : host.storage.steps) step_of_[id] = step++;
    note_regions(ir::Schedule::kTop, {});
  }

  Json steps() const {
    Json all = Json::array();
    for (const TensorId id : host_.storage.steps) {
      const executor::Step& step = host_.steps.at(all.size());
      const ir::Node& node = graph_[id];
      Json operands = Json::array();
      int64_t weight_bytes = 0;
      int64_t activation_bytes = passes::byte_estimate(node);
      for (const TensorId source : node.sources()) {
        operands.push_back(tensor(source));
        (graph_[source].kind == NodeKind::Constant ? weight_bytes : activation_bytes) +=
            passes::byte_estimate(graph_[source]);
      }
      all.push_back({{"kernel", step.kernel},
                     {"layers", step.layers},
                     {"regions", regions_.at(schedule_.scope_of(id))},
                     {"operands", std::move(operands)},
                     {"result", tensor(id)},
                     {"macs", step.macs},
                     {"weight_bytes", weight_bytes},
                     {"activation_bytes", activation_bytes},
                     {"scratch_bytes", step.scratch_bytes}});
      all.back().update(origins(node.sources()));
    }
    return all;
  }

  Json results() const {
    Json all = Json::array();
    for (const ir::Port& output : graph_.outputs) all.push_back(origins({output.tensor}));
    return all;
  }

  Json buffers(const std::vector<int>& blocks) const {
    constexpr const char* kSpaces[] = {"input", "output", "weights", "workspace", "state"};
    Json all = Json::array();
    for (const memory::Buffer& buffer : host_.storage.buffers) {
      const size_t id = all.size();
      const std::optional<memory::Place>& place = host_.plan.places[id];
      Json json = {{"storage_id", id},
                   {"space", kSpaces[static_cast<int>(buffer.space)]},
                   {"bytes", place ? buffer.bytes.bounds().max : ir::estimate(buffer.bytes)},
                   {"first_step", buffer.first},
                   {"last_step", buffer.last}};
      if (!buffer.bytes.is_const()) json["formula"] = ir::to_string(buffer.bytes);
      if (id < blocks.size() && blocks[id] >= 0) {
        json["block"] = blocks[id];
      } else if (buffer.space == memory::Space::State) {
        json["offset"] = host_.plan.states.at(static_cast<int>(id)).offset;
      } else if (place) {
        json.update({{"pool", place->pool}, {"offset", place->offset}});
      }
      all.push_back(std::move(json));
    }
    return all;
  }

  bool is_in_band(TensorId id) const { return band_scopes_.contains(schedule_.scope_of(id)); }

 private:
  void note_regions(ir::Schedule::Scope scope, const std::vector<std::string>& enclosing) {
    regions_[scope] = enclosing;
    for (const TensorId id : schedule_.nodes_in(scope)) {
      const ir::Node& node = graph_[id];
      for (size_t k = 0; k < node.operands.size() && k < node.parameters.size(); ++k)
        start_of_[node.parameters[k]] = node.operands[k];
      if (node.is_band) band_scopes_.insert(schedule_.scope_inside(id, 0));
      for (size_t region = 0; region < node.regions.size(); ++region) {
        const char* branch = region == 0 ? "then" : "else";
        std::vector<std::string> inner = enclosing;
        inner.push_back(node.is_band ? fmt::format("band {}", band_scopes_.size())
                                     : fmt::format("{} {}", node.kind == NodeKind::Loop ? "loop" : branch,
                                                   fmt::join(node.layers, ", ")));
        note_regions(schedule_.scope_inside(id, region), inner);
      }
    }
  }

  Json tensor(TensorId id) const {
    const ir::Node& node = graph_[id];
    ir::Shape shape = node.shape;
    for (ir::Expr& extent : shape) extent = is_in_band(id) ? extent.bounds().max : extent;
    Json json = {{"name", node.name},
                 {"dtype", ir::name_of(node.dtype)},
                 {"shape", ir::to_string(shape)},
                 {"bytes", passes::element_estimate(shape) * size_of(node.dtype)}};
    if (const auto location = host_.storage.locations.find(id); location != host_.storage.locations.end()) {
      json["storage_id"] = location->second.buffer;
    }
    return json;
  }

  /// What a node that runs no kernel passes on.
  std::vector<TensorId> passed_on(TensorId id) const {
    const ir::Node& node = graph_[id];
    if (start_of_.contains(id)) return {start_of_.at(id)};
    if (node.kind != NodeKind::Result) return node.sources();
    std::vector<TensorId> results;
    for (const ir::Region& region : graph_[node.operands.front()].regions) {
      if (node.axis < std::ssize(region.results)) results.push_back(region.results[node.axis]);
    }
    return results;
  }

  /// The steps and the model's inputs that some tensors come from.
  Json origins(std::vector<TensorId> pending) const {
    std::set<int> steps;
    std::set<int64_t> inputs;
    for (std::set<TensorId> seen; !pending.empty();) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      if (step_of_.contains(id)) {
        steps.insert(step_of_.at(id));
      } else if (graph_[id].kind == NodeKind::Input) {
        inputs.insert(std::ranges::find(graph_.inputs, id, &ir::Port::tensor) - graph_.inputs.begin());
      } else {
        std::ranges::copy(passed_on(id), std::back_inserter(pending));
      }
    }
    return {{"from_steps", steps}, {"from_inputs", inputs}};
  }

  const ir::Graph& graph_;
  const executor::HostProgram& host_;
  ir::Schedule schedule_;
  std::map<TensorId, int> step_of_;
  std::map<TensorId, TensorId> start_of_;  ///< of each carried value
  std::map<ir::Schedule::Scope, std::vector<std::string>> regions_;
  std::set<ir::Schedule::Scope> band_scopes_;
};

}  // namespace

std::string describe_plan(const ir::Graph& graph, const executor::HostProgram& host,
                          const memory::Memories& memories, const std::vector<int>& blocks) {
  Json pools = Json::array();
  const auto add_pools = [&](const std::vector<memory::Pool>& list, const char* kind) {
    for (const memory::Pool& pool : list) {
      if (pools.size() == host.plan.pool_bytes.size()) return;  // the runtime supplies the rest
      pools.push_back({{"name", pool.name}, {"kind", kind}, {"bytes", host.plan.pool_bytes[pools.size()]}});
    }
  };
  add_pools(memories.constant, "constant");
  add_pools(memories.workspace, "workspace");
  const PlanWriter writer(graph, host);
  const auto is_open = [&](TensorId id) {
    return !ir::static_shape(graph[id].shape) && !writer.is_in_band(id);
  };
  const Json plan = {{"steps", writer.steps()},
                     {"results", writer.results()},
                     {"buffers", writer.buffers(blocks)},
                     {"pools", std::move(pools)},
                     {"live_bytes", host.plan.live_bytes},
                     {"has_estimates", std::ranges::any_of(graph.order(), is_open)}};
  return plan.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace ingot::driver
