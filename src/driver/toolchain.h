// The commands that build the program of runtime/harness/ around a C package, and run it.
#pragma once

#include "driver/boards.h"
#include "driver/tools.h"

namespace ingot::driver {

struct Toolchain {
  Words compile;    ///< takes sources, and leaves an object for each
  Words link;       ///< takes objects, and leaves the file "program"
  Words libraries;  ///< follow the objects
  Words support;    ///< the harness's sources for this machine
  Words run;
};

/// The path of the firmware follows them.
Words emulator_arguments(const Board& board);

/// With $CC and $CFLAGS.
Toolchain host_toolchain();
/// With $TARGET_CC, which may be a gcc or a clang, and $TARGET_CFLAGS.
Toolchain board_toolchain(const Board& board);

}  // namespace ingot::driver
