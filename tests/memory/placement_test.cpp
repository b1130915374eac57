#include "memory/placement.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "support/error.h"

namespace ingot::memory {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<Pool> kOnePool = {{"sram"}};

/// Like a network's tensors: each is read by the next step, and a few by a later one too.
std::vector<Request> network(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Request> requests;
  for (int step = 0; step < count; ++step) {
    const int skip = random() % 4 == 0 ? static_cast<int>(random() % 5) : 0;
    requests.push_back({static_cast<int64_t>(random() % 3000), step, step + 1 + skip});
  }
  return requests;
}

/// Writes each request's number over its bytes at its first step, and expects it still there at its last.
void expect_contents_survive(const std::vector<Request>& requests, const Placement& placement) {
  std::vector<std::vector<size_t>> memory;
  memory.reserve(placement.pool_bytes.size());
  for (const int64_t bytes : placement.pool_bytes) memory.emplace_back(bytes);
  const auto bytes_of = [&](size_t i) {
    const auto [pool, offset] = placement.places[i];
    EXPECT_LE(offset + requests[i].bytes, placement.pool_bytes[pool]);
    return std::span(memory[pool]).subspan(offset, requests[i].bytes);
  };
  for (int step = 0; step <= std::ranges::max(requests, {}, &Request::last).last; ++step) {
    for (size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].first == step) std::ranges::fill(bytes_of(i), i);
    }
    for (size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].last == step) {
        ASSERT_EQ(std::ranges::count(bytes_of(i), i), requests[i].bytes);
      }
    }
  }
}

TEST(Placement, NothingTakesNoBytes) { EXPECT_THAT(place({}, kOnePool, 16).pool_bytes, ElementsAre(0)); }

TEST(Placement, NetworksComeCloseToTheBound) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const std::vector<Request> requests = network(40, seed);
    const Placement placement = place(requests, kOnePool, 1);
    expect_contents_survive(requests, placement);
    EXPECT_GE(placement.pool_bytes[0], placement.live_bytes);
    EXPECT_LE(placement.pool_bytes[0], placement.live_bytes * 102 / 100) << "seed " << seed;
  }
}

TEST(Placement, ALongChainMeetsTheBound) {
  std::vector<Request> requests = network(5000, 1);
  for (Request& request : requests) request.last = request.first + 1;
  const Placement placement = place(requests, kOnePool, 1);
  EXPECT_EQ(placement.pool_bytes[0], placement.live_bytes);
}

TEST(Placement, ThousandsOfRequestsComeCloseToTheBound) {
  const Placement placement = place(network(5000, 2), kOnePool, 1);
  EXPECT_LE(placement.pool_bytes[0], placement.live_bytes * 105 / 100);
}

TEST(Placement, KeepsLimitsPinsAndAlignment) {
  const std::vector<Pool> pools = {{"tcm", 3000}, {"sram", 2500}, {"dram"}};
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::vector<Request> requests = network(20, seed);
    requests[3].pool = 2;
    requests[11].pool = 0;
    const Placement placement = place(requests, pools, 32);
    expect_contents_survive(requests, placement);
    EXPECT_LE(placement.pool_bytes[0], 3000);
    EXPECT_LE(placement.pool_bytes[1], 2500);
    EXPECT_EQ(placement.places[3].pool, 2);
    EXPECT_EQ(placement.places[11].pool, 0);
    for (const Place& place : placement.places) EXPECT_EQ(place.offset % 32, 0);
  }
}

TEST(Placement, PrefersEarlierPools) {
  const std::vector<Request> requests = {{100, 0, 1}, {60, 1, 2}, {100, 2, 3}};
  EXPECT_THAT(place(requests, std::vector<Pool>{{"a"}, {"b"}}, 1).pool_bytes, ElementsAre(160, 0));
  EXPECT_THAT(place(requests, std::vector<Pool>{{"a", 120}, {"b"}}, 1).pool_bytes, ElementsAre(100, 60));
}

TEST(Placement, ARefusalGivesALimitThatWorks) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const std::vector<Request> requests = network(30, seed);
    const int64_t needed = place(requests, kOnePool, 1).pool_bytes[0];
    EXPECT_THAT([&] { place(requests, std::vector<Pool>{{"sram", needed - 1}}, 1); },
                ThrowsMessage<UserError>(HasSubstr(fmt::format("needs {} bytes in pool 'sram'", needed))));
    EXPECT_EQ(place(requests, std::vector<Pool>{{"sram", needed}}, 1).pool_bytes[0], needed);
  }
}

}  // namespace
}  // namespace ingot::memory
