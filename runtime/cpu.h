#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::runtime {

/// The first part of this machine's triple.
constexpr std::string_view kArchitecture = "x86_64";

/// The features, by LLVM's names, that `cpu_has` can test. Generated code may use no others.
std::vector<std::string> checked_features();

/// Whether this CPU has the feature and the operating system has enabled it.
bool cpu_has(std::string_view feature);

/// Tells the CPU that this thread is waiting in a loop.
inline void cpu_relax() { __builtin_ia32_pause(); }

}  // namespace ingot::runtime
