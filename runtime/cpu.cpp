#include "runtime/cpu.h"

#include <sched.h>

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "runtime/cpu_features.h"
#include "runtime/runtime.h"

namespace ingot::runtime {

#ifdef __aarch64__

bool cpu_has(std::string_view feature) {
  const auto* found = std::ranges::find(kArmFeatures, feature, &ArmFeature::name);
  return found != std::end(kArmFeatures) && (getauxval(AT_HWCAP) >> found->capability_bit & 1) != 0;
}

#else

namespace {

bool is_reported(const X86Feature& feature) {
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

bool cpu_has(std::string_view feature) {
  const auto* found = std::ranges::find(kX86Features, feature, &X86Feature::name);
  return found != std::end(kX86Features) && is_reported(*found) &&
         (saved_state() & found->saved_state) == found->saved_state;
}

#endif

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
