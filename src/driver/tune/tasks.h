#pragma once

#include <set>
#include <string>
#include <vector>

#include "target/tuning.h"

namespace ingot::driver {

/// The layers of the kernels that text such as "0,2-4,7-" numbers, in the order of `in_task_order`.
std::set<std::string> layers_of_tasks(const std::string& text, const target::TunableKernels& kernels);

/// By description.
std::vector<target::TunableKernel> in_task_order(const target::TunableKernels& kernels);

}  // namespace ingot::driver
