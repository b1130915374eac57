#include "driver/toolchain.h"

#include <algorithm>
#include <filesystem>

#include "support/text.h"

namespace ingot::driver {
namespace {

Words compile_flags() { return {"-std=c99", "-O2", "-c"}; }

bool chooses_abi(const std::string& flag) {
  return flag.starts_with("-mfloat-abi=") || flag.starts_with("-mabi=");
}

}  // namespace

// With this -icount, each instruction takes one nanosecond of the board's time.
Words emulator_arguments(const Board& board) {
  return board.emulator_flags + split(
                                    "-display none -serial none -monitor none -nic none "
                                    "-semihosting-config enable=on,target=native "
                                    "-icount shift=0,align=off,sleep=off -kernel",
                                    ' ');
}

Toolchain host_toolchain() {
  return {.compile = host_compiler(compile_flags()),
          .link = host_compiler({"-o", "program"}),
          .support = {"hosted.c"},
          .run = {"./program"}};
}

Toolchain board_toolchain(const Board& board) {
  Words compiler = compiler_named_by("TARGET_CC", board.compiler);
  const Words flags = words_of_variable("TARGET_CFLAGS");
  Words linker = compiler + board.compiler_flags + flags;
  if (std::filesystem::path(compiler[0]).filename().string().find("clang") != std::string::npos) {
    // clang comes with no run-time library for these processors, so gcc links.
    compiler = compiler + board.clang_flags;
    linker = Words{find_tool(board.compiler)} + board.compiler_flags;
    std::ranges::copy_if(flags, std::back_inserter(linker), chooses_abi);
  }
  return {.compile = compiler + board.compiler_flags + compile_flags() +
                     Words{"-ffreestanding", "-ffunction-sections", "-fdata-sections"} + flags,
          .link = linker + board.linker_flags +
                  Words{"-nostdlib", "-Tfirmware.ld", "-Wl,--gc-sections", "-o", "program"},
          .libraries = {"-lgcc"},
          .support = {"bare_metal.c", "board.c", "memory.c", board.start_up},
          .run = Words{find_tool(board.emulator)} + emulator_arguments(board) + Words{"program"}};
}

}  // namespace ingot::driver
