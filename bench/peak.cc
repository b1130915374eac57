// Prints one core's fp32 peak in G multiply-accumulates a second.
// Build with -O2 -march=native -ffp-contract=fast.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <iostream>

namespace {

#if defined(__AVX512F__)
constexpr std::size_t kLanes = 16;
#elif defined(__AVX__)
constexpr std::size_t kLanes = 8;
#else
constexpr std::size_t kLanes = 4;
#endif

// Enough independent sums to hide the latency of the multipliers, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr std::size_t kSums = 24;
#else
constexpr std::size_t kSums = 12;
#endif

constexpr std::size_t kSteps = 200'000;
constexpr int kTrials = 300;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

double measure_gmacs() {
  // Volatile values keep the compiler from merging the sums or dropping the loop.
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kSums> sums{};
  for (Vector& sum : sums) sum += opaque;

  const auto start = std::chrono::steady_clock::now();
  for (std::size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) opaque = sum[lane];
  }
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return static_cast<double>(kSteps * kSums * kLanes) / elapsed.count();
}

}  // namespace

int main() {
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) best = std::max(best, measure_gmacs());
  std::cout << best << '\n';
}
