#include "target/target.h"

#include <llvm/TargetParser/Triple.h>

#include <algorithm>

#include "runtime/cpu.h"
#include "support/error.h"
#include "target/architectures.h"
#include "target/registry.h"

namespace ingot::target {

bool Target::has(std::string_view feature) const { return std::ranges::count(features, feature) > 0; }

std::string Target::llvm_features() const {
  std::string list = is_aarch64() ? "+neon" : "+sse2";
  for (const std::string& feature : features) list += ",+" + feature;
  return has("avx512f") ? list + ",+evex512" : list;  // LLVM's name for the 512-bit registers themselves
}

Target resolve(const Options& options) {
  const auto& named = options.get<std::string>("mtriple");
  const llvm::Triple host(runtime::kArchitecture);
  const llvm::Triple triple = named.empty() ? host : llvm::Triple(llvm::Triple::normalize(named));
  const bool is_x86 = triple.getArch() == llvm::Triple::x86_64;
  const bool runs_on_linux = triple.isOSLinux() || triple.getOS() == llvm::Triple::UnknownOS;
  const bool has_narrow_pointers = triple.isX32() || triple.getEnvironment() == llvm::Triple::GNUILP32;
  if ((!is_x86 && triple.getArch() != llvm::Triple::aarch64) || !runs_on_linux || has_narrow_pointers) {
    refuse(
        "ingot makes no code for the triple '{}'; use x86_64-linux-gnu, aarch64-linux-gnu or "
        "aarch64-linux-android, or --target c for any other processor",
        named);
  }
  std::string cpu = options.get<std::string>("mcpu");
  if (cpu.empty() && named.empty()) cpu = "native";
  if (cpu == "native" && triple.getArch() != host.getArch()) {
    refuse("-mcpu=native means this machine, which is not {}; name the CPU, or none", named);
  }
  const auto& attributes = options.get<std::vector<std::string>>("mattr");
  return is_x86 ? resolve_x86(cpu, attributes) : resolve_aarch64(cpu, attributes, triple.isAndroid());
}

}  // namespace ingot::target
