#pragma once

#include <array>
#include <csignal>
#include <mutex>

namespace ingot {

/// While one lives, SIGINT and SIGTERM are only noted, so that work can stop and clean up. At its end the
/// signal takes its usual course. A second one waits for the first to end.
class DeferredInterruption {
 public:
  DeferredInterruption();
  DeferredInterruption(const DeferredInterruption&) = delete;
  DeferredInterruption& operator=(const DeferredInterruption&) = delete;
  ~DeferredInterruption();

  static bool is_pending();

 private:
  static constexpr std::array<int, 2> kSignals = {SIGINT, SIGTERM};

  std::scoped_lock<std::mutex> lock_;
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace ingot
