#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::target {

class Options;
struct Tuning;

/// What `--optimize` asks for, where speed, RAM and flash pull different ways.
enum class Goal : uint8_t { Balanced, Speed, Ram, Flash };

/// All that code generation knows about a machine.
struct Target {
  std::string text;   ///< a target string that gives this same target on any machine
  bool is_c = false;  ///< the output is C source
  std::string triple;
  /// LLVM's "target-cpu": the architecture's baseline, so that it implies no feature of its own. For C,
  /// gcc's -mcpu or -march, such as "cortex-m55+nomve" or "rv32imc"; empty for any processor.
  std::string base_cpu;
  std::string tune_cpu;  ///< LLVM's "tune-cpu". For C, the core: "cortex-m55" or "rv32"
  /// What generated code may use beyond the baseline, by LLVM's names. The runtime checks each on loading.
  /// For C they are "unaligned", "fp", "dsp", "mve" and "mve.fp", and the preprocessor checks them.
  std::vector<std::string> features;
  int vector_bits = 128;
  int vector_registers = 16;
  int scalar_registers = 13;  ///< for C: the general ones that an inner loop can count on
  int64_t l1_bytes = 0;       ///< of data, for one core
  int64_t l2_bytes = 0;
  std::shared_ptr<Tuning> tuning;  ///< what measurement has shown; without it, the cost model decides alone
  Goal goal = Goal::Balanced;
  bool mixes_precision = false;  ///< whether products may be of bfloat16, whose denormals then count as zero

  bool is_x86() const { return triple.starts_with("x86_64"); }
  bool is_aarch64() const { return triple.starts_with("aarch64"); }
  bool has_fma() const { return is_aarch64() || has("fma"); }
  bool has(std::string_view feature) const;
  /// LLVM's "target-features", such as "+avx,+avx2".
  std::string llvm_features() const;
};

/// The machine that a target's options describe: this one, unless they name a CPU or a triple.
Target resolve(const Options& options);
/// The same for the target `c`.
Target resolve_c(const Options& options);

}  // namespace ingot::target
