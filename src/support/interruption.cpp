#include "support/interruption.h"

#include <atomic>

namespace ingot {
namespace {

std::mutex owner;
std::atomic<int> pending_signal = 0;

}  // namespace

DeferredInterruption::DeferredInterruption() : lock_(owner) {
  struct sigaction note = {};
  note.sa_handler = [](int signal) { pending_signal = signal; };
  note.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &note, nullptr);
  }
}

DeferredInterruption::~DeferredInterruption() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  if (const int signal = pending_signal.exchange(0)) std::raise(signal);
}

bool DeferredInterruption::is_pending() { return pending_signal != 0; }

}  // namespace ingot
