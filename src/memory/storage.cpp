#include "memory/storage.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_set>

#include "ir/rewrite.h"
#include "support/error.h"

namespace ingot::memory {
namespace {

using namespace ir;

Expr dense(const Node& node) { return flatten(node.axes(), node.shape); }

class Assignment {
 public:
  Assignment(const Graph& graph, const Pins& pins) : graph_(graph), pins_(pins), order_(graph.order()) {}

  Storage run() {
    for (int port = 0; const Port& input : graph_.inputs) give_buffer(input.tensor, Space::Input, port++);
    for (int port = 0; const Port& output : graph_.outputs) give_buffer(output.tensor, Space::Output, port++);
    for (const TensorId id : std::views::reverse(order_)) place_parts(id);
    for (const TensorId id : order_) {
      if (graph_[id].kind == NodeKind::Constant) store_constant(id);
      if (graph_[id].is_computed() && !element_count(graph_[id].shape).is(0)) storage_.steps.push_back(id);
    }
    for (int step = 0; const TensorId id : storage_.steps) {
      for (const TensorId source : graph_[id].sources()) last_read_[source] = step;
      ++step;
    }
    for (int step = 0; const TensorId id : storage_.steps) add_step(id, step++);
    for (const auto& [id, pool] : pins_) pin(id, pool);
    return std::move(storage_);
  }

 private:
  void give_buffer(TensorId id, Space space, int port = 0) {
    const Node& node = graph_[id];
    storage_.locations[id] = {static_cast<int>(storage_.buffers.size()), dense(node)};
    storage_.buffers.push_back({.space = space,
                                .port = port,
                                .bytes = element_count(node.shape) * size_of(node.dtype),
                                .data = node.data});
  }

  void pin(TensorId id, int pool) {
    const auto location = storage_.locations.find(id);
    if (location == storage_.locations.end()) return;  // it is empty
    Buffer& buffer = storage_.buffers[location->second.buffer];
    if (buffer.space != Space::Weights && buffer.pool.value_or(pool) != pool) {
      refuse("'{}' is stored with another pinned tensor; pin both to one pool", graph_[id].name);
    }
    buffer.pool = pool;
  }

  Expr position_at(TensorId id, const Indices& indices) const {
    return substitute(storage_.locations.at(id).position, ir::bind(graph_[id].axes(), indices));
  }

  /// The operands of a Reshape or a Concat lie inside it.
  void place_parts(TensorId id) {
    const Node& node = graph_[id];
    if (!node.operands.empty() && !storage_.locations.contains(id)) give_buffer(id, Space::Workspace);
    Expr start = 0;
    for (const TensorId operand : node.operands) {
      const Node& part = graph_[operand];
      Indices indices = part.axes();
      if (node.kind == NodeKind::Reshape) {
        indices = reshape_indices(indices, part.shape, node.shape);
      } else {
        indices[node.axis] = indices[node.axis] + start;
        start = start + part.shape[node.axis];
      }
      storage_.locations[operand] = {storage_.locations.at(id).buffer, position_at(id, indices)};
    }
  }

  void store_constant(TensorId id) {
    const Node& node = graph_[id];
    const std::string_view contents(reinterpret_cast<const char*>(node.data.data()), node.data.size());
    const auto [known, added] = constants_.try_emplace(contents, static_cast<int>(storage_.buffers.size()));
    added ? give_buffer(id, Space::Weights) : void(storage_.locations[id] = {known->second, dense(node)});
  }

  /// Whether each element of `source` is read for the last time just before its place would be written.
  bool can_overwrite(TensorId source, TensorId id, int step) const {
    const Node& node = graph_[id];
    if (pins_.contains(source) || pins_.contains(id)) return false;
    if (!own_buffer_.contains(source) || last_read_.at(source) != step ||
        graph_[source].dtype != node.dtype ||
        element_count(graph_[source].shape) != element_count(node.shape)) {
      return false;
    }
    const auto is_source = [&](const Expr& read) { return tensor_of(read) == source; };
    return std::ranges::none_of(find_all(Op::Read, {node.term, node.weight}), is_source) &&
           std::ranges::all_of(node.reads(), [&](const Expr& read) {
             return !is_source(read) || position_at(source, read.args()) == dense(node);
           });
  }

  void add_step(TensorId id, int step) {
    std::vector<TensorId> tensors = graph_[id].sources();
    if (!storage_.locations.contains(id)) {
      const auto spent =
          std::ranges::find_if(tensors, [&](TensorId source) { return can_overwrite(source, id, step); });
      if (spent == tensors.end()) {
        give_buffer(id, Space::Workspace);
      } else {
        storage_.locations[id] = {storage_.locations.at(*spent).buffer, dense(graph_[id])};
      }
      own_buffer_.insert(id);
    }
    tensors.push_back(id);
    for (const TensorId tensor : tensors) {
      Buffer& buffer = storage_.buffers[storage_.locations.at(tensor).buffer];
      if (buffer.first < 0) buffer.first = step;
      buffer.last = step;
    }
  }

  const Graph& graph_;
  const Pins& pins_;
  std::vector<TensorId> order_;
  Storage storage_;
  std::unordered_map<std::string_view, int> constants_;
  std::unordered_map<TensorId, int> last_read_;
  std::unordered_set<TensorId> own_buffer_;  ///< tensors in the workspace that are no part of another
};

}  // namespace

Storage assign_storage(const Graph& graph, const Pins& pins) { return Assignment(graph, pins).run(); }

}  // namespace ingot::memory
