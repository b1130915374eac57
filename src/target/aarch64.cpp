#include <llvm-c/Target.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <memory>

#include "runtime/cpu.h"
#include "runtime/cpu_features.h"
#include "support/error.h"
#include "support/text.h"
#include "target/architectures.h"

namespace ingot::target {
namespace {

constexpr const char* kBaselineCpu = "generic";

/// LLVM's knowledge of which CPU has what, and of what implies what.
std::unique_ptr<llvm::MCSubtargetInfo> describe(const std::string& cpu) {
  static const llvm::Target* const backend = [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
    std::string error;
    return llvm::TargetRegistry::lookupTarget("aarch64", error);
  }();
  return std::unique_ptr<llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo("aarch64", cpu, ""));
}

template <class Rows>
void check_name(std::string_view what, const std::string& name, const Rows& rows) {
  std::vector<std::string> known;
  for (const auto& row : rows) known.emplace_back(row.Key);
  if (std::ranges::count(known, name) == 0) {
    refuse("unknown AArch64 {} '{}'; {}", what, name, suggestion(name, known));
  }
}

}  // namespace

Target resolve_aarch64(const std::string& cpu, const std::vector<std::string>& attributes, bool android) {
  const bool is_host = cpu == "native";
  Target target{// Android keeps the register x18 for itself.
                .triple = android ? "aarch64-unknown-linux-android" : "aarch64-unknown-linux-gnu",
                .base_cpu = kBaselineCpu,
                .tune_cpu = is_host       ? llvm::sys::getHostCPUName().str()
                            : cpu.empty() ? kBaselineCpu
                                          : cpu,
                .vector_registers = 32,
                // The least that a phone's or a server's cores have, since several kinds may share one chip.
                .l1_bytes = 32 << 10,
                .l2_bytes = 256 << 10};
  check_name("CPU", target.tune_cpu, describe(kBaselineCpu)->getAllProcessorDescriptions());
  const auto implied = describe(target.tune_cpu);
  const auto chosen = describe(target.tune_cpu);
  const auto flag = [](bool enabled, std::string_view name) {
    return (enabled ? "+" : "-") + std::string(name);
  };
  for (const runtime::ArmFeature& feature : runtime::kArmFeatures) {
    if (is_host) chosen->ApplyFeatureFlag(flag(runtime::cpu_has(feature.name), feature.name));
  }
  for (const std::string& attribute : attributes) {
    const std::string name = attribute.substr(attribute[0] == '+' || attribute[0] == '-' ? 1 : 0);
    check_name("feature", name, chosen->getAllProcessorFeatures());
    chosen->ApplyFeatureFlag(flag(attribute[0] != '-', name));
  }
  if (!chosen->checkFeatures("+neon")) {
    refuse("code for AArch64 needs NEON; leave it on in mattr, or use --target c");
  }

  std::vector<std::string> changes;
  for (const runtime::ArmFeature& feature : runtime::kArmFeatures) {
    const bool enabled = chosen->checkFeatures(flag(true, feature.name));
    if (enabled) target.features.emplace_back(feature.name);
    if (enabled != implied->checkFeatures(flag(true, feature.name)))
      changes.push_back(flag(enabled, feature.name));
  }
  target.text = fmt::format("llvm -mtriple=aarch64-linux-{} -mcpu={}{}{}", android ? "android" : "gnu",
                            target.tune_cpu, changes.empty() ? "" : " -mattr=", fmt::join(changes, ","));
  return target;
}

}  // namespace ingot::target
