// Lifetimes to offsets in pools.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot::memory {

constexpr int64_t round_up(int64_t bytes, int64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

/// Memory that is in use from step `first` to step `last`, both included.
struct Request {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  std::optional<int> pool;  ///< the only one that it may go in
};

struct Pool {
  std::string name;
  std::optional<int64_t> limit;
};

struct Place {
  int pool = 0;
  int64_t offset = 0;
};

struct Placement {
  std::vector<Place> places;        ///< one for each request
  std::vector<int64_t> pool_bytes;  ///< one for each pool
  int64_t live_bytes = 0;           ///< the most that is in use at once, which no placement can beat
};

/// Earlier pools are preferred. If the requests do not fit, the UserError gives the bytes that they need.
Placement place(std::span<const Request> requests, std::span<const Pool> pools, int64_t alignment);

/// Throws that error for a pool whose bytes are over its limit.
void check_limits(std::span<const Pool> pools, std::span<const int64_t> pool_bytes);

}  // namespace ingot::memory
