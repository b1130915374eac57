#include "memory/storage.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <string_view>
#include <unordered_set>

#include "ir/rewrite.h"
#include "ir/schedule.h"
#include "support/error.h"
#include "support/files.h"

namespace ingot::memory {
namespace {

using namespace ir;

Expr dense(const Node& node) { return flatten(node.axes(), node.shape); }

class Assignment {
 public:
  Assignment(const Graph& graph, const Pins& pins) : graph_(graph), pins_(pins), schedule_(graph) {}

  Storage run() {
    for (int port = 0; const Port& input : graph_.inputs) give_buffer(input.tensor, Space::Input, port++);
    for (int port = 0; const Port& output : graph_.outputs) give_buffer(output.tensor, Space::Output, port++);
    const std::vector<TensorId> order = graph_.order();
    for (const TensorId id : std::views::reverse(order)) {
      if (is_band_result(id)) place_band_result(id);
      graph_[id].is_control() ? place_results(id) : place_parts(id);
    }
    for (const TensorId id : order) {
      const Node& node = graph_[id];
      if (node.kind == NodeKind::Constant) store_constant(id);
      if (node.kind == NodeKind::State) store_state(id);
      if (node.kind == NodeKind::Result && !is_band_result(id))
        share_buffer(id, results_.at({node.operands.front(), node.axis}));
    }
    note_checks(graph_.checks);
    list_steps(Schedule::kTop);
    for (const Use& use : uses_) add_use(use);
    std::ranges::for_each(loops_, [&](const Span& loop) { keep_through(loop); });
    for (const auto& [id, pool] : pins_) pin(id, pool);
    return std::move(storage_);
  }

 private:
  /// A kernel, or the host program's look at a scalar just before that step.
  struct Use {
    TensorId node;
    int step;
  };
  struct Span {
    TensorId loop;
    int first;
    int last;
  };

  int new_buffer(Space space = Space::Workspace, int port = 0) {
    storage_.buffers.push_back({.space = space, .port = port, .bytes = 0});
    return static_cast<int>(storage_.buffers.size()) - 1;
  }

  void locate(TensorId id, Location location) {
    Expr& bytes = storage_.buffers[location.buffer].bytes;
    const Expr needed = element_count(location.whole) * size_of(graph_[id].dtype);
    bytes = bytes.is(0) ? needed : max(bytes, needed);
    storage_.locations[id] = std::move(location);
  }

  void share_buffer(TensorId id, int buffer) { locate(id, {buffer, dense(graph_[id]), graph_[id].shape}); }
  void give_buffer(TensorId id, Space space, int port = 0) { share_buffer(id, new_buffer(space, port)); }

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
    if (!node.is_container()) return;
    if (!storage_.locations.contains(id)) {
      const TensorId first = node.operands.front();  // a band's new rows follow the carried ones
      const bool is_carried = node.kind == NodeKind::Concat && graph_[first].kind == NodeKind::Parameter;
      share_buffer(id, is_carried ? storage_.locations.at(first).buffer : new_buffer());
    }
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
      const Location& container = storage_.locations.at(id);
      locate(operand, {container.buffer, position_at(id, indices), container.whole});
    }
  }

  bool is_band_result(TensorId id) const {
    return graph_[id].kind == NodeKind::Result && graph_[graph_[id].operands.front()].is_band;
  }

  /// A band writes rows where they belong, which may be in an output or a Concat.
  void place_band_result(TensorId id) {
    if (!storage_.locations.contains(id)) {
      give_buffer(id, Space::Workspace);
      own_buffer_.insert(id);
    }
    const Location whole = storage_.locations.at(id);
    const Node& loop = graph_[graph_[id].operands.front()];
    const int position = graph_[id].axis;
    results_[{graph_[id].operands.front(), position}] = whole.buffer;
    for (const TensorId rows :
         {loop.operands[position], loop.parameters[position], loop.regions.front().results[position]}) {
      locate(rows, {whole.buffer, position_at(id, graph_[rows].axes()), whole.whole});
    }
  }

  /// Both branches write a result to one buffer. So do a carried value's first, current and next versions.
  void place_results(TensorId id) {
    const Node& node = graph_[id];
    for (const Region& region : node.regions) {
      note_checks(region.checks);
      for (int position = 0; position < std::ssize(region.results); ++position) {
        if (node.is_band && results_.contains({id, position})) continue;
        if (!results_.contains({id, position})) results_[{id, position}] = new_buffer();
        const int buffer = results_[{id, position}];
        const TensorId result = region.results[position];
        share_buffer(result, buffer);
        if (node.kind != NodeKind::Loop) continue;
        if (position < std::ssize(node.operands)) {
          share_buffer(node.operands[position], buffer);
          share_buffer(node.parameters[position], buffer);
          continue;
        }
        const Expr& iteration = graph_[node.parameters.back()].symbol;
        Shape stack = graph_[result].shape;
        stack.insert(stack.begin(), iteration + 1);
        locate(result,
               {buffer, iteration * element_count(graph_[result].shape) + dense(graph_[result]), stack});
      }
    }
  }

  void store_constant(TensorId id) {
    const Bytes& data = graph_[id].data;
    const auto [known, added] = constants_.try_emplace(as_text(data), 0);
    if (added) known->second = new_buffer(Space::Weights);
    storage_.buffers[known->second].data = data;
    share_buffer(id, known->second);
  }

  void store_state(TensorId id) {
    give_buffer(id, Space::State);
    storage_.buffers.back().data = graph_[id].data;
    const auto update = std::ranges::find(graph_.updates, id, &StateUpdate::state);
    if (update != graph_.updates.end()) share_buffer(update->next, storage_.locations.at(id).buffer);
  }

  /// An update is a copy that follows all readers of its state. If none of those follows the copy's source
  /// either, that is written straight into the state, and the copy needs no step.
  bool update_in_place(TensorId copy) {
    const auto update = std::ranges::find(graph_.updates, copy, &StateUpdate::next);
    if (update == graph_.updates.end()) return false;
    const TensorId source = graph_[copy].sources().front();
    const auto step = std::ranges::find(uses_, source, &Use::node);
    if (!graph_[source].is_computed() || step == uses_.end() || storage_.locations.contains(source) ||
        pins_.contains(source)) {
      return false;
    }
    const int buffer = storage_.locations.at(update->state).buffer;
    const auto is_state = [&](TensorId id) {
      return storage_.locations.contains(id) && storage_.locations.at(id).buffer == buffer;
    };
    const auto reads_state = [&](const Use& use) {
      return std::ranges::any_of(graph_[use.node].sources(), is_state);
    };
    if (std::any_of(step + 1, uses_.end(), reads_state) || !reads_own_place(source, update->state))
      return false;
    share_buffer(source, buffer);
    return true;
  }

  /// The host program itself tests those that depend on sizes alone.
  void note_checks(const std::vector<Check>& checks) {
    for (const Check& check : checks) {
      const Node& condition = graph_[check.condition];
      if (!condition.reduces() && !condition.value.reads_memory()) host_checks_.insert(check.condition);
    }
  }

  /// A band's Sizes, and their formulas, are the host program's own work too.
  void note_row_counts(TensorId band) {
    for (const TensorId id : schedule_.nodes_in(schedule_.scope_inside(band, 0))) {
      if (graph_[id].kind != NodeKind::Size) continue;
      row_counts_.insert(id);
      row_counts_.insert(graph_[id].operands.begin(), graph_[id].operands.end());
    }
  }

  void list_steps(Schedule::Scope scope) {
    for (const TensorId id : schedule_.nodes_in(scope)) {
      const Node& node = graph_[id];
      const auto step = static_cast<int>(storage_.steps.size());
      const bool is_step = node.is_step() && !element_count(node.shape).is(0) && !host_checks_.contains(id) &&
                           !row_counts_.contains(id) && !update_in_place(id);
      if (is_step) storage_.steps.push_back(id);
      if (is_step || node.kind == NodeKind::If ||
          (node.kind == NodeKind::Size && !row_counts_.contains(id))) {
        uses_.push_back({id, step});
        for (const TensorId source : is_step ? node.sources() : node.operands) last_reader_[source] = id;
      }
      if (node.is_band) note_row_counts(id);
      for (size_t region = 0; region < node.regions.size(); ++region)
        list_steps(schedule_.scope_inside(id, region));
      if (node.kind == NodeKind::Loop)
        loops_.push_back({id, step, static_cast<int>(storage_.steps.size()) - 1});
    }
  }

  /// Whether each element of `source` is read for the last time just before its place would be written.
  bool can_overwrite(TensorId source, TensorId id) const {
    const Node& node = graph_[id];
    if (!node.is_computed() || pins_.contains(source) || pins_.contains(id) ||
        !own_buffer_.contains(source) || last_reader_.at(source) != id ||
        schedule_.scope_of(source) != schedule_.scope_of(id) || graph_[source].dtype != node.dtype ||
        element_count(graph_[source].shape) != element_count(node.shape)) {
      return false;
    }
    return reads_own_place(id, source);
  }

  /// Whether all that each element of `id` reads of `source` is the element at the same position.
  bool reads_own_place(TensorId id, TensorId source) const {
    const Node& node = graph_[id];
    const auto is_source = [&](const Expr& read) { return tensor_of(read) == source; };
    return std::ranges::none_of(find_all(Op::Read, {node.term, node.weight}), is_source) &&
           std::ranges::all_of(node.reads(), [&](const Expr& read) {
             return !is_source(read) || position_at(source, read.args()) == dense(node);
           });
  }

  void touch(int id, int step) {
    Buffer& buffer = storage_.buffers[id];
    step = std::clamp(step, 0, std::max(static_cast<int>(storage_.steps.size()) - 1, 0));
    buffer.first = buffer.first < 0 ? step : std::min(buffer.first, step);
    buffer.last = std::max(buffer.last, step);
  }

  void add_use(const Use& use) {
    const TensorId id = use.node;
    std::vector<TensorId> tensors = graph_[id].is_step() ? graph_[id].sources() : graph_[id].operands;
    if (graph_[id].is_step() && !storage_.locations.contains(id)) {
      const auto spent =
          std::ranges::find_if(tensors, [&](TensorId source) { return can_overwrite(source, id); });
      share_buffer(id, spent == tensors.end() ? new_buffer() : storage_.locations.at(*spent).buffer);
      own_buffer_.insert(id);
    }
    if (graph_[id].is_step()) tensors.push_back(id);
    for (const TensorId tensor : tensors) {
      if (!storage_.locations.contains(tensor)) give_buffer(tensor, Space::Workspace);  // it is empty
      touch(storage_.locations.at(tensor).buffer, use.step);
    }
  }

  /// What one iteration finds from before the loop, or leaves behind, must outlast all the others.
  void keep_through(const Span& span) {
    const auto [begin, end] =
        std::pair(results_.lower_bound({span.loop, 0}), results_.lower_bound({span.loop + 1, 0}));
    for (const auto& [result, buffer] : std::ranges::subrange(begin, end)) touch(buffer, span.first);
    for (const auto& [result, buffer] : std::ranges::subrange(begin, end)) touch(buffer, span.last);
    for (Buffer& buffer : storage_.buffers) {
      if (buffer.first < span.first && buffer.last >= span.first)
        buffer.last = std::max(buffer.last, span.last);
      const bool holds_rows =
          graph_[span.loop].is_band && buffer.first >= span.first && buffer.last <= span.last;
      if (holds_rows) buffer.bytes = buffer.bytes.bounds().max;
    }
  }

  const Graph& graph_;
  const Pins& pins_;
  Schedule schedule_;
  Storage storage_;
  std::vector<Use> uses_;
  std::vector<Span> loops_;
  std::map<std::pair<TensorId, int>, int> results_;  ///< the buffer of each result of an If or a Loop
  std::unordered_map<std::string_view, int> constants_;
  std::unordered_map<TensorId, TensorId> last_reader_;
  std::unordered_set<TensorId> own_buffer_;  ///< tensors in the workspace that are no part of another
  std::unordered_set<TensorId> host_checks_;
  std::unordered_set<TensorId> row_counts_;
};

}  // namespace

Storage assign_storage(const Graph& graph, const Pins& pins) { return Assignment(graph, pins).run(); }

std::vector<int> share_whole_buffers(const Storage& storage) {
  struct Block {
    int64_t bytes = 0;
    int last = -1;
  };
  std::vector<size_t> order(storage.buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t id) { return storage.buffers[id].first; });
  std::vector<Block> blocks;
  std::vector<int> shared(order.size(), -1);
  for (const size_t id : order) {
    const Buffer& buffer = storage.buffers[id];
    if (buffer.space != Space::Workspace) continue;
    // The free block that grows least, and of those the smallest.
    const int64_t bytes = estimate(buffer.bytes);
    auto block = std::ranges::min_element(blocks, {}, [&](const Block& candidate) {
      return std::tuple(candidate.last >= buffer.first, std::max<int64_t>(bytes - candidate.bytes, 0),
                        candidate.bytes);
    });
    if (block == blocks.end() || (block->last >= buffer.first && buffer.first >= 0))
      block = blocks.emplace(blocks.end());
    *block = {std::max(block->bytes, bytes), buffer.last};
    shared[id] = static_cast<int>(block - blocks.begin());
  }
  return shared;
}

}  // namespace ingot::memory
