#include "runtime/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "runtime/partition.h"

namespace ingot::runtime {
namespace {

ingot_split random_split(std::mt19937& random) {
  const auto from_one_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  return {from_one_to(20), from_one_to(6),     from_one_to(20),
          from_one_to(6),  from_one_to(2) - 1, from_one_to(9)};
}

// Arguments: a count for each element, and the split.
void count_visits(void* const* arguments, void* /*scratch*/, int64_t row_begin, int64_t row_end,
                  int64_t channel_begin, int64_t channel_end) {
  const int64_t channels = static_cast<const ingot_split*>(arguments[1])->channels;
  for (int64_t r = row_begin; r < row_end; ++r) {
    for (int64_t c = channel_begin; c < channel_end; ++c) ++static_cast<int*>(arguments[0])[r * channels + c];
  }
}

bool covers_once(ThreadPool& pool, ingot_split split) {
  std::vector<int> counts(split.rows * split.channels);
  void* const arguments[] = {counts.data(), &split};
  pool.run(count_visits, arguments, split);
  return counts == std::vector<int>(counts.size(), 1);
}

TEST(Partition, PartsAreBalancedAndLieOnGranules) {
  std::mt19937 random;
  for (int trial = 0; trial < 2000; ++trial) {
    const ingot_split split = random_split(random);
    const int parts = part_count(split, 1 + trial % 7);
    ASSERT_LE(parts, std::min<int64_t>(split.max_threads, 1 + trial % 7));
    std::vector<int64_t> sizes(parts);
    for (int part = 0; part < parts; ++part) {
      int rectangles = 0;
      for_each_rectangle(split, part, parts, [&](int64_t top, int64_t bottom, int64_t left, int64_t right) {
        EXPECT_TRUE(top < bottom && top % split.row_granule == 0);
        EXPECT_TRUE(left < right && left % split.channel_granule == 0);
        EXPECT_TRUE(bottom % split.row_granule == 0 || bottom == split.rows);
        EXPECT_TRUE(right % split.channel_granule == 0 || right == split.channels);
        sizes[part] +=
            granules(bottom - top, split.row_granule) * granules(right - left, split.channel_granule);
        ++rectangles;
      });
      ASSERT_TRUE(rectangles >= 1 && rectangles <= 3);
    }
    ASSERT_LE(std::ranges::max(sizes) - std::ranges::min(sizes), 1);
  }
}

TEST(Partition, GivesWholeRowsOrWholeChannels) {
  using Edges = std::vector<int64_t>;
  Edges edges;
  const auto record = [&](auto... given) { edges = {given...}; };
  for_each_rectangle({8, 2, 64, 16, 0, 2}, 1, 2, record);
  EXPECT_EQ(edges, (Edges{4, 8, 0, 64}));
  for_each_rectangle({8, 2, 64, 16, 1, 2}, 1, 2, record);
  EXPECT_EQ(edges, (Edges{0, 8, 32, 64}));
}

TEST(ThreadPool, CoversEachElementOnce) {
  std::mt19937 random;
  for (const int threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads, 0);
    for (int step = 0; step < 3000; ++step) {
      if (step % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));  // workers fall asleep
      ASSERT_TRUE(covers_once(pool, random_split(random))) << threads << " threads, step " << step;
    }
  }
}

TEST(ThreadPool, CallsOnceForOneThreadAndNeverForNothing) {
  int calls = 0;
  void* const arguments[] = {&calls};
  const ingot_kernel count = [](void* const* given, void*, int64_t, int64_t, int64_t, int64_t) {
    ++*static_cast<int*>(given[0]);
  };
  ThreadPool pool(4, 0);
  pool.run(count, arguments, {0, 1, 9, 1, 0, 4});
  pool.run(count, arguments, {9, 1, 0, 1, 0, 4});
  EXPECT_EQ(calls, 0);
  pool.run(count, arguments, {9, 1, 9, 1, 0, 1});
  ThreadPool(1, 0).run(count, arguments, {9, 1, 9, 1, 0, 4});
  EXPECT_EQ(calls, 2);
}

TEST(ThreadPool, WakesWorkersAndGivesEachItsOwnScratch) {
  constexpr int kThreads = 3;
  constexpr int kScratch = 5000;
  struct Meeting {
    std::atomic<int> arrived = 0;
    char* scratch[kThreads] = {};
  } meeting;
  void* const arguments[] = {&meeting};
  // No part ends until all have begun, so each needs a thread of its own.
  const ingot_kernel meet = [](void* const* given, void* scratch, int64_t row, int64_t, int64_t, int64_t) {
    auto& shared = *static_cast<Meeting*>(given[0]);
    shared.scratch[row] = static_cast<char*>(scratch);
    ++shared.arrived;
    while (shared.arrived < kThreads) std::this_thread::yield();
  };
  ThreadPool pool(kThreads, kScratch);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  pool.run(meet, arguments, {kThreads, 1, 1, 1, 0, kThreads});
  EXPECT_GE(meeting.scratch[1] - meeting.scratch[0], kScratch);
  EXPECT_GE(meeting.scratch[2] - meeting.scratch[1], kScratch);
}

TEST(ThreadPool, FinishesAStepThatNoWorkerTakesUp) {
  ThreadPool pool(4, 0);
  std::this_thread::sleep_for(
      std::chrono::milliseconds(50));  // a starting thread may hold a sanitiser's lock
  const pid_t child = fork();          // which has none of the workers
  if (child == 0) _exit(covers_once(pool, {16, 1, 3, 1, 0, 4}) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace ingot::runtime
