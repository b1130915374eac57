#include "memory/plan.h"

#include <algorithm>
#include <numeric>

namespace ingot::memory {
namespace {

int64_t most_bytes(const Buffer& buffer) { return std::max<int64_t>(buffer.bytes.bounds().max, 0); }

/// Weights lie in the order of their use, so that a kernel which reads ahead fetches those of the next.
void place_weights(const std::vector<Buffer>& buffers, const Memories& memories, Plan& plan) {
  std::vector<size_t> weights;
  for (size_t id = 0; id < buffers.size(); ++id) {
    if (buffers[id].space == Space::Weights) weights.push_back(id);
  }
  std::ranges::stable_sort(weights, {},
                           [&](size_t id) { return std::pair(!buffers[id].pool, buffers[id].first); });
  const std::vector<Pool>& pools = memories.constant;
  const int64_t alignment = memories.constant_alignment;
  std::vector<int64_t>& used = plan.pool_bytes = std::vector<int64_t>(pools.size());
  const auto next_offset = [&](int pool) { return round_up(used[pool], alignment); };
  for (const size_t id : weights) {
    const int64_t bytes = most_bytes(buffers[id]);
    int pool = buffers[id].pool.value_or(0);
    const int last_pool = buffers[id].pool.value_or(static_cast<int>(pools.size()) - 1);
    while (pool < last_pool && pools[pool].limit && next_offset(pool) + bytes > *pools[pool].limit) ++pool;
    plan.places[id] = {pool, next_offset(pool)};
    used[pool] = next_offset(pool) + bytes;
  }
  check_limits(pools, used);
  plan.weight_bytes = std::reduce(used.begin(), used.end());
}

void place_temporaries(const std::vector<Buffer>& buffers, const Memories& memories, Plan& plan) {
  const int first_pool = static_cast<int>(memories.constant.size());
  std::vector<size_t> temporaries;
  std::vector<Request> requests;
  for (size_t id = 0; id < buffers.size(); ++id) {
    const Buffer& buffer = buffers[id];
    if (buffer.space == Space::Weights || buffer.space == Space::State ||
        (buffer.space != Space::Workspace && !memories.holds_ports))
      continue;
    temporaries.push_back(id);
    requests.push_back({buffer.first < 0 ? 0 : most_bytes(buffer), buffer.first, buffer.last});
    if (buffer.pool) requests.back().pool = *buffer.pool - first_pool;
  }
  const Placement placement = place(requests, memories.workspace, memories.workspace_alignment);
  for (size_t i = 0; i < temporaries.size(); ++i) {
    plan.places[temporaries[i]] = {first_pool + placement.places[i].pool, placement.places[i].offset};
  }
  plan.pool_bytes.insert(plan.pool_bytes.end(), placement.pool_bytes.begin(), placement.pool_bytes.end());
  plan.workspace_bytes = std::reduce(placement.pool_bytes.begin(), placement.pool_bytes.end());
  plan.live_bytes = placement.live_bytes;
}

void place_states(std::vector<Buffer>& buffers, const Memories& memories, Plan& plan) {
  int64_t end = 0;
  for (int id = 0; id < std::ssize(buffers); ++id) {
    if (buffers[id].space != Space::State) continue;
    const Bytes data = buffers[id].data;
    const auto bytes = std::ssize(data.view());
    Plan::State& state = plan.states[id] = {round_up(end, memories.workspace_alignment)};
    end = state.offset + round_up(bytes, kStateWord);
    if (std::equal(data.data() + std::min(bytes, kStateWord), data.data() + bytes, data.data())) continue;
    state.start = static_cast<int>(buffers.size());
    buffers.push_back({.space = Space::Weights, .bytes = bytes, .data = data, .first = 0, .last = 0});
  }
  if (!plan.states.empty()) plan.state_bytes = end + kStateWord;  // for the mark of a started state
}

void stretch_ports(Storage& storage) {
  for (Buffer& buffer : storage.buffers) {
    if (buffer.space == Space::Input) buffer.first = 0;
    if (buffer.space == Space::Output) buffer.last = static_cast<int>(storage.steps.size()) - 1;
    buffer.last = std::max(buffer.first, buffer.last);
  }
}

}  // namespace

Plan plan(Storage& storage, const Memories& memories) {
  if (memories.holds_ports) stretch_ports(storage);
  Plan result;
  place_states(storage.buffers, memories, result);
  result.places.resize(storage.buffers.size());
  place_weights(storage.buffers, memories, result);
  if (!memories.workspace.empty()) place_temporaries(storage.buffers, memories, result);
  return result;
}

}  // namespace ingot::memory
