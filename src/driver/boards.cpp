#include "driver/boards.h"

#include <algorithm>

#include "support/error.h"

namespace ingot::driver {
namespace {

struct Region {
  uint32_t origin;
  int mebibytes;
};

/// The vectors have the first kibibyte of their region, which may be the flash.
std::string memory_map(uint32_t vectors, Region flash, Region ram) {
  return fmt::format(
      "MEMORY {{\n"
      "  VECTORS : ORIGIN = {:#x}, LENGTH = 1K\n"
      "  FLASH : ORIGIN = {:#x} + 1K, LENGTH = {}M - 1K\n"
      "  RAM : ORIGIN = {:#x}, LENGTH = {}M\n"
      "}}\n",
      vectors, flash.origin, flash.mebibytes, ram.origin, ram.mebibytes);
}

struct ArmMachine {
  std::string name;
  std::vector<std::string> cores;
  std::string memory;
};

// QEMU's only M0 board has 16 KiB of RAM, so the smallest cores' code runs on a larger one.
const std::vector<ArmMachine>& arm_machines() {
  static const std::string mps2 = memory_map(0, {0, 4}, {0x21000000, 16});
  static const std::vector<ArmMachine> table = {
      {"mps2-an385", {"cortex-m0", "cortex-m0plus", "cortex-m1", "cortex-m3"}, mps2},
      {"mps2-an386", {"cortex-m4"}, mps2},
      {"mps2-an500", {"cortex-m7"}, memory_map(0, {0, 4}, {0x60000000, 16})},
      {"mps2-an505",
       {"cortex-m23", "cortex-m33", "cortex-m35p"},
       memory_map(0x10000000, {0x10000000, 4}, {0x80000000, 16})},
      {"mps3-an547",
       {"cortex-m52", "cortex-m55", "cortex-m85"},
       memory_map(0, {0x60000000, 64}, {0x64000000, 64})},
  };
  return table;
}

Board arm_board(const std::string& core, const std::string& extensions) {
  const auto machine = std::ranges::find_if(
      arm_machines(), [&](const ArmMachine& row) { return std::ranges::count(row.cores, core) > 0; });
  INGOT_CHECK(machine != arm_machines().end());
  // gcc 12 knows neither the M52 nor the M85, which have the M55's instructions.
  const std::string known_core = machine->name == "mps3-an547" ? "cortex-m55" : core;
  // "softfp" uses whatever floating point and Helium the core has, and "soft" would turn both off.
  return {.name = fmt::format("{} on {}", core, machine->name),
          .compiler = {"arm-none-eabi-gcc", "gcc-arm-none-eabi"},
          .compiler_flags = {"-mcpu=" + known_core + extensions, "-mthumb", "-mfloat-abi=softfp"},
          .clang_flags = {"--target=arm-none-eabi", "-meabi", "gnu"},  // memcpy, not __aeabi_memcpy
          .start_up = "cortex_m.S",
          .memory = machine->memory,
          .emulator = {"qemu-system-arm", "qemu-system-arm"},
          .emulator_flags = {"-M", machine->name}};
}

Board riscv_board(const std::string& architecture) {
  const std::string letters = architecture.substr(4, architecture.find_first_of("_zx") - 4);
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  const char* abi = has("e") ? "e" : has("dg") ? "d" : has("f") ? "f" : "";
  return {.name = architecture + " on virt",
          .compiler = {"riscv64-unknown-elf-gcc", "gcc-riscv64-unknown-elf"},
          .compiler_flags = {"-march=" + architecture, fmt::format("-mabi=ilp32{}", abi)},
          .clang_flags = {"--target=riscv32-unknown-elf"},
          .linker_flags = {"-march=rv32" + letters},  // gcc 12 finds no libgcc for a name with _zicsr
          .start_up = "rv32.S",
          .memory = memory_map(0x80000000, {0x80000000, 64}, {0x84000000, 60}),
          .emulator = {"qemu-system-riscv32", "qemu-system-misc"},
          .emulator_flags = {"-M", "virt", "-bios", "none"}};
}

}  // namespace

Board board_for(const target::Target& target) {
  if (target.tune_cpu == "rv32") return riscv_board(target.base_cpu);
  if (target.tune_cpu.empty()) return arm_board("cortex-m4", "");
  return arm_board(target.tune_cpu, target.base_cpu.substr(target.tune_cpu.size()));
}

}  // namespace ingot::driver
