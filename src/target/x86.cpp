#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>

#include "runtime/cpu.h"
#include "runtime/cpu_features.h"
#include "support/error.h"
#include "support/text.h"
#include "target/architectures.h"

namespace ingot::target {
namespace {

using FeatureMap = llvm::StringMap<bool>;

constexpr std::string_view kBaselineCpu = "x86-64";
constexpr std::string_view kTriple = "x86_64-unknown-linux-gnu";

struct Caches {
  std::vector<std::string_view> cpus;
  int64_t l1_kib;
  int64_t l2_kib;
};

// From a table and not from the machine, so that a target string gives the same code anywhere.
Caches caches_of(const Target& target) {
  static const std::vector<Caches> table = {
      {{"znver1", "znver2", "znver3"}, 32, 512},
      {{"znver5"}, 48, 1024},
      {{"icelake-client", "rocketlake"}, 48, 512},
      {{"icelake-server", "tigerlake", "alderlake"}, 48, 1280},
      {{"sapphirerapids", "emeraldrapids", "graniterapids", "graniterapids-d", "raptorlake", "meteorlake",
        "arrowlake", "arrowlake-s", "lunarlake"},
       48,
       2048},
  };
  for (const Caches& row : table) {
    if (std::ranges::count(row.cpus, target.tune_cpu) > 0) return row;
  }
  return {{}, 32, target.has("avx512f") ? 1024 : 256};  // as Skylake servers and Zen 4; as Haswell
}

std::vector<std::string> checked_features() {
  std::vector<std::string> names;
  for (const runtime::X86Feature& feature : runtime::kX86Features) names.emplace_back(feature.name);
  return names;
}

// Also turns on what the feature needs, or turns off what needs it.
void set_feature(FeatureMap& features, llvm::StringRef name, bool enabled) {
  features[name] = enabled;
  llvm::X86::updateImpliedFeatures(name, enabled, features);
}

FeatureMap features_of(const std::string& cpu) {
  llvm::SmallVector<llvm::StringRef> names;
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    llvm::X86::fillValidCPUArchList(names, /*Only64Bit=*/true);
    refuse("unknown x86-64 CPU '{}'; {}\nFor an Arm CPU, add -mtriple=aarch64-linux-gnu", cpu,
           suggestion(cpu, {names.begin(), names.end()}));
  }
  llvm::X86::getFeaturesForCPU(cpu, names);
  FeatureMap features;
  for (const llvm::StringRef name : names) set_feature(features, name, true);
  return features;
}

// From the runtime's own test and not from the CPU's name: a virtual machine may hide features.
FeatureMap host_features() {
  FeatureMap features;
  const std::vector<std::string> names = checked_features();
  for (const std::string& name : names) features[name] = true;
  for (const std::string& name : names) {
    if (!runtime::cpu_has(name)) set_feature(features, name, false);
  }
  return features;
}

std::string host_cpu() {
  const llvm::StringRef name = llvm::sys::getHostCPUName();
  const bool known = llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None;
  return known ? name.str() : std::string(kBaselineCpu);
}

void apply_attribute(FeatureMap& features, const std::string& attribute) {
  static const std::vector<std::string> known = {
#define X86_FEATURE(enumerator, name) name,
#include <llvm/TargetParser/X86TargetParser.def>
  };
  const std::string name = attribute.substr(attribute[0] == '+' || attribute[0] == '-' ? 1 : 0);
  if (std::ranges::count(known, name) == 0) {
    refuse("unknown x86-64 feature '{}' in mattr; {}", name, suggestion(name, known));
  }
  set_feature(features, name, attribute[0] != '-');
}

std::string target_string(const Target& target) {
  const FeatureMap implied = features_of(target.tune_cpu);
  std::vector<std::string> changes;
  for (const std::string& name : checked_features()) {
    if (target.has(name) != implied.lookup(name)) changes.push_back((target.has(name) ? "+" : "-") + name);
  }
  return fmt::format("llvm -mcpu={}{}{}", target.tune_cpu,
                     changes.empty() ? "" : " -mattr=", fmt::join(changes, ","));
}

}  // namespace

Target resolve_x86(const std::string& cpu, const std::vector<std::string>& attributes) {
  const bool is_host = cpu == "native";
  Target target;
  target.triple = kTriple;
  target.base_cpu = kBaselineCpu;
  target.tune_cpu = is_host ? host_cpu() : cpu.empty() || cpu == "generic" ? target.base_cpu : cpu;

  FeatureMap features = is_host ? host_features() : features_of(target.tune_cpu);
  for (const std::string& attribute : attributes) apply_attribute(features, attribute);
  for (const std::string& name : checked_features()) {
    if (features.lookup(name)) target.features.push_back(name);
  }

  // Kernels mask and convert at every width and element size, which takes all of Skylake's AVX-512.
  const bool avx512 = target.has("avx512bw") && target.has("avx512dq") && target.has("avx512vl");
  target.vector_bits = avx512 ? 512 : target.has("avx2") ? 256 : 128;
  target.vector_registers = avx512 ? 32 : 16;
  const Caches caches = caches_of(target);
  target.l1_bytes = caches.l1_kib * 1024;
  target.l2_bytes = caches.l2_kib * 1024;
  target.text = target_string(target);
  return target;
}

}  // namespace ingot::target
