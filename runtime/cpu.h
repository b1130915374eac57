#pragma once

#include <string_view>

namespace ingot::runtime {

// The first part of this machine's triple, and the hint that a thread is waiting in a loop.
#ifdef __aarch64__
constexpr std::string_view kArchitecture = "aarch64";
inline void cpu_relax() { asm volatile("isb"); }  // most cores take no notice of `yield`
#else
constexpr std::string_view kArchitecture = "x86_64";
inline void cpu_relax() { __builtin_ia32_pause(); }
#endif

/// Whether this CPU has a feature of cpu_features.h, and the operating system has enabled it.
bool cpu_has(std::string_view feature);

}  // namespace ingot::runtime
