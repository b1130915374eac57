#include "runtime/cpu.h"

#include <cpuid.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "ingot/runtime.h"

namespace ingot::runtime {
namespace {

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

// Bits of XCR0: the registers that the operating system saves.
constexpr uint32_t kYmm = 0x06;
constexpr uint32_t kZmm = 0xe6;

struct Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  int bit;
  uint32_t saved_state = 0;
};

constexpr Feature kOsxsave = {"osxsave", 1, 0, Ecx, 27};
constexpr Feature kFeatures[] = {
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"popcnt", 1, 0, Ecx, 23},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"avx", 1, 0, Ecx, 28, kYmm},
    {"f16c", 1, 0, Ecx, 29, kYmm},
    {"fma", 1, 0, Ecx, 12, kYmm},
    {"avx2", 7, 0, Ebx, 5, kYmm},
    {"avxvnni", 7, 1, Eax, 4, kYmm},
    {"avx512f", 7, 0, Ebx, 16, kZmm},
    {"avx512bw", 7, 0, Ebx, 30, kZmm},
    {"avx512dq", 7, 0, Ebx, 17, kZmm},
    {"avx512vl", 7, 0, Ebx, 31, kZmm},
    {"avx512vbmi", 7, 0, Ecx, 1, kZmm},
    {"avx512vnni", 7, 0, Ecx, 11, kZmm},
    {"avx512bf16", 7, 1, Eax, 5, kZmm},
};

bool is_reported(const Feature& feature) {
  uint32_t words[4] = {};
  __get_cpuid_count(feature.leaf, feature.subleaf, &words[Eax], &words[Ebx], &words[Ecx], &words[Edx]);
  return (words[feature.word] >> feature.bit & 1) != 0;
}

uint32_t saved_state() {
  if (!is_reported(kOsxsave)) return 0;
  uint32_t low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

}  // namespace

std::vector<std::string> checked_features() {
  std::vector<std::string> names;
  for (const Feature& feature : kFeatures) names.emplace_back(feature.name);
  return names;
}

bool cpu_has(std::string_view feature) {
  const auto* found = std::ranges::find(kFeatures, feature, &Feature::name);
  return found != std::end(kFeatures) && is_reported(*found) &&
         (saved_state() & found->saved_state) == found->saved_state;
}

int available_cores() {
  cpu_set_t allowed;
  int64_t cores = std::thread::hardware_concurrency();
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  // A container's limit, such as "200000 100000". Without one, the first word is "max".
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

}  // namespace ingot::runtime
