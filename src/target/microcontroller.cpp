// The target `c`: portable source, or source for one Cortex-M or RV32 core.
#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/text.h"
#include "target/registry.h"
#include "target/target.h"

namespace ingot::target {
namespace {

struct Core {
  int scalar_registers = 0;
  std::vector<std::string> features;
};

const Core kBaseline = {8, {}};
const Core kMainline = {13, {"unaligned"}};
const Core kDsp = {13, {"unaligned", "fp", "dsp"}};
const Core kHelium = {13, {"unaligned", "fp", "dsp", "mve", "mve.fp"}};

const std::map<std::string, Core> kCores = {
    {"cortex-m0", kBaseline},  {"cortex-m0plus", kBaseline}, {"cortex-m1", kBaseline},
    {"cortex-m23", kBaseline}, {"cortex-m3", kMainline},     {"cortex-m4", kDsp},
    {"cortex-m7", kDsp},       {"cortex-m33", kDsp},         {"cortex-m35p", kDsp},
    {"cortex-m52", kHelium},   {"cortex-m55", kHelium},      {"cortex-m85", kHelium},
};

// What each of gcc's suffixes takes away.
const std::map<std::string, std::vector<std::string>> kRemovals = {
    {"+nofp+", {"fp", "mve.fp"}},
    {"+nodsp+", {"dsp", "mve", "mve.fp"}},
    {"+nomve+", {"mve", "mve.fp"}},
    {"+nomve.fp+", {"mve.fp"}},
};

const std::map<std::string, std::string> kCoreOfArchitecture = {
    {"armv6-m", "cortex-m0"},       {"armv7-m", "cortex-m3"},       {"armv7e-m", "cortex-m4"},
    {"armv8-m.base", "cortex-m23"}, {"armv8-m.main", "cortex-m33"}, {"armv8.1-m.main", "cortex-m55"},
};

constexpr std::string_view kRemedy = "Any other processor works with plain --target c";

template <class Value>
const Value& look_up(const std::map<std::string, Value>& table, std::string_view option,
                     const std::string& text) {
  const std::string name = text.substr(0, text.find('+'));
  if (const auto row = table.find(name); row != table.end()) return row->second;
  std::vector<std::string> known;
  known.reserve(table.size());
  for (const auto& row : table) known.push_back(row.first);
  refuse("target c has no {} '{}'; {}\n{}", option, name, suggestion(name, known), kRemedy);
}

void check_spelling(const std::string& text) {
  if (text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-._") != std::string::npos) {
    refuse("'{}' is not a processor's name; write it as gcc does, as in cortex-m55+nomve or rv32imc", text);
  }
}

}  // namespace

Target resolve_c(const Options& options) {
  const std::string cpu = lower_case(options.get<std::string>("mcpu"));
  const std::string architecture = lower_case(options.get<std::string>("march"));
  check_spelling(cpu);
  check_spelling(architecture);
  // Most cores have no cache. These sizes stand for memory that is close to them.
  Target target{.text = "c", .is_c = true, .vector_bits = 0, .l1_bytes = 16 << 10, .l2_bytes = 256 << 10};
  if (architecture.starts_with("rv32")) {
    if (!cpu.empty()) refuse("mcpu={} does not go with march={}; give march alone", cpu, architecture);
    if (architecture.find_first_of("ieg", 4) != 4) {
      refuse("'{}' is not a RISC-V architecture; write it as in rv32imc", architecture);
    }
    target.tune_cpu = "rv32";
    target.base_cpu = architecture;
    target.scalar_registers = architecture[4] == 'e' ? 12 : 28;
    if (architecture.substr(0, architecture.find_first_of("_zx")).find_first_of("fg") != std::string::npos)
      target.features = {"fp"};
    target.text += " -march=" + architecture;
  } else if (!cpu.empty() || !architecture.empty()) {
    const std::string implied =
        architecture.empty() ? "" : look_up(kCoreOfArchitecture, "march", architecture);
    target.base_cpu = cpu.empty() ? implied : cpu;
    const Core& core = look_up(kCores, "mcpu", target.base_cpu);
    target.scalar_registers = core.scalar_registers;
    target.features = core.features;
    for (const auto& [suffix, removed] : kRemovals) {
      if ((target.base_cpu + "+").find(suffix) == std::string::npos) continue;
      for (const std::string& feature : removed) std::erase(target.features, feature);
    }
    if (target.has("mve")) {
      target.vector_bits = 128;
      target.vector_registers = 8;
    }
    target.tune_cpu = target.base_cpu.substr(0, target.base_cpu.find('+'));
    target.text += " -mcpu=" + target.base_cpu;
  }
  return target;
}

}  // namespace ingot::target
