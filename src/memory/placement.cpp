// Giving each request, in some order, the lowest gap that holds it reaches the best placement for the right
// order: that of its offsets. So this searches orders. It starts from the best of a few that are known to do
// well, then keeps moving a request that ends at the top of a pool, or one in its way, nearer to the front.
#include "memory/placement.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "support/error.h"

namespace ingot::memory {
namespace {

using Order = std::vector<int>;

// Placing n requests takes about n * n steps. These keep a search that cannot meet the bound under a second.
constexpr int64_t kSearchSteps = 150'000'000;
constexpr int64_t kMostAttempts = 5'000;

bool live_together(const Request& a, const Request& b) { return a.first <= b.last && b.first <= a.last; }

/// The bytes in use from each step at which that changes.
std::map<int, int64_t> live_bytes_by_step(std::span<const Request> requests, int64_t alignment) {
  std::map<int, int64_t> live;
  for (const Request& request : requests) {
    live[request.first] += round_up(request.bytes, alignment);
    live[request.last + 1] -= round_up(request.bytes, alignment);
  }
  int64_t sum = 0;
  for (auto& [step, bytes] : live) bytes = sum += bytes;
  return live;
}

int64_t peak(const std::map<int, int64_t>& live) {
  int64_t most = 0;
  for (const auto& [step, bytes] : live) most = std::max(most, bytes);
  return most;
}

/// What has been placed in one pool, by offset.
class Arena {
 public:
  explicit Arena(int64_t alignment) : alignment_(alignment) {}

  /// The lowest offset from `offset` up at which the request is in nothing's way.
  int64_t lowest_gap(const Request& request, int64_t offset = 0) const {
    for (const Block& block : blocks_) {
      if (block.begin >= offset + request.bytes) break;
      if (block.first <= request.last && request.first <= block.last) offset = std::max(offset, block.end);
    }
    return offset;
  }

  void add(const Request& request, int64_t offset) {
    if (request.bytes == 0) return;
    blocks_.insert(std::ranges::upper_bound(blocks_, offset, {}, &Block::begin),
                   {offset, round_up(offset + request.bytes, alignment_), request.first, request.last});
  }

 private:
  struct Block {
    int64_t begin;
    int64_t end;
    int first;
    int last;
  };
  int64_t alignment_;
  std::vector<Block> blocks_;
};

struct Attempt {
  Order order;
  Placement placement;
  std::vector<int64_t> cost;  ///< bytes over the limits, then the pools' sizes from the least preferred
};

class Planner {
 public:
  Planner(std::span<const Request> requests, std::span<const Pool> pools, int64_t alignment)
      : requests_(requests),
        pools_(pools),
        alignment_(alignment),
        live_(live_bytes_by_step(requests, alignment)),
        bound_(peak(live_)) {}

  Placement plan() const {
    std::optional<Attempt> best;
    for (Order& order : first_orders()) {
      Attempt attempt = place_in(std::move(order));
      if (!best || attempt.cost < best->cost) best = std::move(attempt);
      if (meets_bound(*best)) break;
    }
    return search(std::move(*best)).placement;
  }

 private:
  template <class Key>
  Order sorted_by(Key key) const {
    std::vector<decltype(key(0))> keys(requests_.size());
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = key(static_cast<int>(i));
    Order order(requests_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return keys[i]; });
    return order;
  }

  std::vector<Order> first_orders() const {
    const auto bytes = [&](int i) { return requests_[i].bytes; };
    const auto steps = [&](int i) { return requests_[i].last - requests_[i].first + 1; };
    return {
        sorted_by([&](int i) { return -bytes(i); }),
        from_both_ends(sorted_by([&](int i) { return std::pair(requests_[i].first, -steps(i)); })),
        sorted_by([&](int i) { return std::pair(-busiest_step(requests_[i]), -bytes(i)); }),
        sorted_by([&](int i) { return std::pair(-steps(i), -bytes(i)); }),
        sorted_by([&](int i) { return -static_cast<double>(bytes(i)) * steps(i); }),
    };
  }

  int64_t busiest_step(const Request& request) const {
    int64_t most = 0;
    for (auto step = live_.find(request.first); step->first <= request.last; ++step) {
      most = std::max(most, step->second);
    }
    return most;
  }

  /// The order of offsets when requests go to either end of the bound if they can, which is best for a chain.
  Order from_both_ends(const Order& order) const {
    Arena arena(alignment_);
    std::vector<int64_t> offsets(requests_.size());
    for (const int i : order) {
      const int64_t lowest = arena.lowest_gap(requests_[i]);
      const int64_t top = bound_ - round_up(requests_[i].bytes, alignment_);
      offsets[i] = lowest > 0 && arena.lowest_gap(requests_[i], top) == top ? top : lowest;
      arena.add(requests_[i], offsets[i]);
    }
    return sorted_by([&](int i) { return offsets[i]; });
  }

  /// What fits nowhere goes over the limit of the last pool that is open to it.
  Attempt place_in(Order order) const {
    std::ranges::stable_partition(order, [&](int i) { return requests_[i].pool.has_value(); });
    Placement placement{std::vector<Place>(requests_.size()), std::vector<int64_t>(pools_.size())};
    std::vector<Arena> arenas(pools_.size(), Arena(alignment_));
    for (const int i : order) {
      const Request& request = requests_[i];
      const int last_pool = request.pool.value_or(static_cast<int>(pools_.size()) - 1);
      int pool = request.pool.value_or(0);
      int64_t offset = arenas[pool].lowest_gap(request);
      while (pool < last_pool && excess(pool, offset + request.bytes) > 0) {
        offset = arenas[++pool].lowest_gap(request);
      }
      arenas[pool].add(request, offset);
      placement.places[i] = {pool, offset};
      placement.pool_bytes[pool] = std::max(placement.pool_bytes[pool], offset + request.bytes);
    }
    std::vector<int64_t> cost = {0};
    for (int pool = static_cast<int>(pools_.size()) - 1; pool >= 0; --pool) {
      cost[0] += excess(pool, placement.pool_bytes[pool]);
      cost.push_back(placement.pool_bytes[pool]);
    }
    return {std::move(order), std::move(placement), std::move(cost)};
  }

  int64_t excess(int pool, int64_t bytes) const {
    return std::max<int64_t>(0, bytes - pools_[pool].limit.value_or(bytes));
  }

  bool meets_bound(const Attempt& attempt) const {
    const std::vector<int64_t>& sizes = attempt.placement.pool_bytes;
    return attempt.cost[0] == 0 && std::reduce(sizes.begin(), sizes.end()) <= bound_;
  }

  Attempt search(Attempt best) const {
    const auto count = static_cast<int64_t>(requests_.size());
    const int64_t attempts = std::min(kMostAttempts, kSearchSteps / (count * count + 1));
    std::mt19937 random;  // the standard fixes its sequence, so plans are the same everywhere
    Attempt current = best;
    for (int64_t i = 0; i < attempts && !meets_bound(best); ++i) {
      Attempt next = place_in(perturbed(current, random));
      // An occasional step backwards leaves a dead end.
      if (next.cost <= current.cost || random() % 16 == 0) current = std::move(next);
      if (current.cost < best.cost) best = current;
    }
    return best;
  }

  Order perturbed(const Attempt& attempt, std::mt19937& random) const {
    const auto pick = [&](const auto& wanted) {
      std::vector<size_t> positions;
      for (size_t at = 0; at < attempt.order.size(); ++at) {
        if (wanted(attempt.order[at])) positions.push_back(at);
      }
      return positions[random() % positions.size()];
    };
    size_t from = pick([&](int i) {
      const Place& place = attempt.placement.places[i];
      return place.offset + requests_[i].bytes == attempt.placement.pool_bytes[place.pool];
    });
    for (unsigned hops = random() % 3; hops > 0; --hops) {
      from = pick([&](int i) { return live_together(requests_[i], requests_[attempt.order[from]]); });
    }
    Order order = attempt.order;
    const auto moved = order.begin() + static_cast<ptrdiff_t>(from);
    std::rotate(order.begin() + static_cast<ptrdiff_t>(random() % (from + 1)), moved, moved + 1);
    return order;
  }

  std::span<const Request> requests_;
  std::span<const Pool> pools_;
  int64_t alignment_;
  std::map<int, int64_t> live_;
  int64_t bound_;  ///< the live bytes, with each request rounded up to the alignment
};

void check_no_overlap(std::span<const Request> requests, std::span<const Place> places) {
  for (size_t a = 0; a < requests.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      if (!live_together(requests[a], requests[b]) || places[a].pool != places[b].pool) continue;
      INGOT_CHECK(std::max(places[a].offset, places[b].offset) >=
                  std::min(places[a].offset + requests[a].bytes, places[b].offset + requests[b].bytes));
    }
  }
}

}  // namespace

Placement place(std::span<const Request> requests, std::span<const Pool> pools, int64_t alignment) {
  INGOT_CHECK(!pools.empty() && alignment > 0);
  for (const Request& request : requests) {
    INGOT_CHECK(request.bytes >= 0 && request.first <= request.last);
    INGOT_CHECK(static_cast<size_t>(request.pool.value_or(0)) < pools.size());
  }
  Placement placement = Planner(requests, pools, alignment).plan();
  placement.live_bytes = peak(live_bytes_by_step(requests, 1));
  check_no_overlap(requests, placement.places);
  check_limits(pools, placement.pool_bytes);
  return placement;
}

void check_limits(std::span<const Pool> pools, std::span<const int64_t> pool_bytes) {
  for (size_t i = 0; i < pools.size(); ++i) {
    if (pool_bytes[i] <= pools[i].limit.value_or(pool_bytes[i])) continue;
    refuse("the model needs {} bytes in pool '{}', whose limit is {}; raise the limit or add another pool",
           pool_bytes[i], pools[i].name, *pools[i].limit);
  }
}

}  // namespace ingot::memory
