// A step lasts microseconds, so fork and join are a few cache line transfers and no system call.
//
// Each worker has a mailbox of one cache line. The caller posts part i to worker i, so that a thread meets
// the same data at each step, and does part 0 itself. Whoever turns a mailbox from Posted to another state
// owns the part: normally the worker, but the caller takes back what is still unclaimed when it is free. A
// worker that is asleep or has no core therefore never holds a step up, and a lost wake-up costs only that
// step's parallelism, which is why posting needs no fence.
#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <string>
#include <system_error>
#include <thread>

#include "runtime/cpu.h"
#include "runtime/partition.h"
#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLinePair = 128;  // CPUs fetch cache lines in pairs
constexpr size_t kPage = 4096;     // and prefetch up to the end of a page

// After this long a waiting thread offers its core, in case the thread that it waits for needs it.
constexpr auto kYieldAfter = std::chrono::microseconds(50);
// Longer than the steps that are not worth cutting, so that workers stay awake through an inference.
constexpr auto kSleepAfter = std::chrono::milliseconds(1);

struct Part {
  ingot_kernel kernel = nullptr;
  void* const* arguments = nullptr;
  const ingot_split* split = nullptr;
  int index = 0;
  int count = 0;

  void run(void* scratch) const {
    for_each_rectangle(*split, index, count, [&](auto... edges) { kernel(arguments, scratch, edges...); });
  }
};

// Returns false if `ready` is still false after `patience`.
template <class Ready>
bool spin_until(const Ready& ready, Clock::duration patience) {
  constexpr int kSpinsPerClockReading = 128;
  for (Clock::time_point start;;) {
    for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
      if (ready()) return true;
      cpu_relax();
    }
    const Clock::time_point now = Clock::now();
    if (start == Clock::time_point()) start = now;
    if (now - start > patience) return false;
    if (now - start > kYieldAfter) std::this_thread::yield();
  }
}

void futex(std::atomic<uint32_t>& word, int operation) { syscall(SYS_futex, &word, operation, 1, nullptr); }

}  // namespace

class ThreadPool::Worker {
 public:
  explicit Worker(void* scratch) : thread_([this, scratch] { serve(scratch); }) {}

  ~Worker() {
    state_ = State::Stopping;
    wake();
    thread_.join();
  }

  void post(const Part& part) {
    part_ = part;
    state_.store(State::Posted, std::memory_order_release);
    if (asleep_.load(std::memory_order_relaxed) != 0) wake();
  }

  void run_if_unclaimed(void* scratch) {
    if (state_.load(std::memory_order_relaxed) == State::Posted && claim(State::Idle)) part_.run(scratch);
  }

  void wait() const {
    spin_until([this] { return state_.load(std::memory_order_acquire) == State::Idle; },
               Clock::duration::max());
  }

 private:
  enum class State : uint8_t { Idle, Posted, Running, Stopping };

  bool claim(State next) {
    State expected = State::Posted;
    return state_.compare_exchange_strong(expected, next, std::memory_order_acquire);
  }

  void wake() {
    asleep_ = 0;
    futex(asleep_, FUTEX_WAKE_PRIVATE);
  }

  void serve(void* scratch) {
    const auto called = [this] { return state_ != State::Idle; };
    while (true) {
      if (!spin_until(called, kSleepAfter)) {
        asleep_ = 1;
        if (!called()) futex(asleep_, FUTEX_WAIT_PRIVATE);
        asleep_ = 0;
      } else if (claim(State::Running)) {
        part_.run(scratch);
        state_.store(State::Idle, std::memory_order_release);
      } else if (state_ == State::Stopping) {
        return;
      }
    }
  }

  alignas(kLinePair) std::atomic<State> state_ = State::Idle;
  Part part_;
  // Seldom written, so that the caller reads it from its own cache.
  alignas(kLinePair) std::atomic<uint32_t> asleep_ = 0;
  std::thread thread_;
};

ThreadPool::ThreadPool(int threads, size_t scratch_bytes) {
  constexpr int kMaxThreads = 4096;
  if (threads < 1 || threads > kMaxThreads) {
    throw Error("the number of threads must be from 1 to " + std::to_string(kMaxThreads));
  }
  const size_t stride = round_up(scratch_bytes, kPage);
  scratch_ = Mapping::of_zeros(stride * threads);
  try {
    for (int i = 1; i < threads; ++i)
      workers_.push_back(std::make_unique<Worker>(scratch_.data() + i * stride));
  } catch (const std::system_error& error) {
    throw Error("cannot start " + std::to_string(threads) + " threads (" + error.what() + "); ask for fewer");
  }
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return static_cast<int>(workers_.size()) + 1; }

void ThreadPool::run(ingot_kernel kernel, void* const* arguments, const ingot_split& split) {
  if (split.rows <= 0 || split.channels <= 0) return;
  void* scratch = scratch_.data();
  const int parts = part_count(split, threads());
  if (parts == 1) {
    kernel(arguments, scratch, 0, split.rows, 0, split.channels);
    return;
  }
  for (int i = 1; i < parts; ++i) workers_[i - 1]->post({kernel, arguments, &split, i, parts});
  Part{kernel, arguments, &split, 0, parts}.run(scratch);
  for (int i = 1; i < parts; ++i) workers_[i - 1]->run_if_unclaimed(scratch);
  for (int i = 1; i < parts; ++i) workers_[i - 1]->wait();
}

}  // namespace ingot::runtime
