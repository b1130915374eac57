#pragma once

#include <vector>

#include "target/tuning.h"

namespace ingot::driver {

/// What a search must know of the machine.
struct Machine {
  int64_t vector_registers = 16;
  int64_t threads = 1;
};

/// The changes to a kernel that are worth a trial, the likeliest first. Each sets one knob, or the tile's
/// two.
std::vector<target::KernelConfig> candidates_for(const target::TunableKernel& kernel, const Machine& machine);

}  // namespace ingot::driver
