// The emulated microcontrollers of `ingot run --device qemu`.
#pragma once

#include <string>
#include <vector>

#include "driver/tools.h"
#include "target/target.h"

namespace ingot::driver {

struct Board {
  std::string name;  ///< such as "cortex-m4 on mps2-an386"
  Tool compiler;
  std::vector<std::string> compiler_flags;
  std::vector<std::string> clang_flags;   ///< before those, if clang compiles
  std::vector<std::string> linker_flags;  ///< after those
  std::string start_up;                   ///< a file of runtime/harness/
  std::string memory;                     ///< the text of board.ld
  Tool emulator;
  std::vector<std::string> emulator_flags;
};

/// Portable C gets a Cortex-M4.
Board board_for(const target::Target& target);

}  // namespace ingot::driver
