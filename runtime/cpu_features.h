// The CPU features that generated code may use, by LLVM's names, and how each is tested.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::runtime {

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

// Bits of XCR0: the registers that the operating system saves.
constexpr uint32_t kYmm = 0x06;
constexpr uint32_t kZmm = 0xe6;

struct X86Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  int bit;
  uint32_t saved_state = 0;
};

constexpr X86Feature kOsxsave = {"osxsave", 1, 0, Ecx, 27};
constexpr X86Feature kX86Features[] = {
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

struct ArmFeature {
  std::string_view name;
  int capability_bit;  ///< of AT_HWCAP in the auxiliary vector
  int register_field;  ///< the first of four bits of ID_AA64ISAR0_EL1, for code that has no C library
};

constexpr ArmFeature kArmFeatures[] = {{"dotprod", 20, 44}};

}  // namespace ingot::runtime
