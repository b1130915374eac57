// The halves of `resolve`. `cpu` may be empty, or "native" on a machine of that architecture.
#pragma once

#include "target/target.h"

namespace ingot::target {

Target resolve_x86(const std::string& cpu, const std::vector<std::string>& attributes);
Target resolve_aarch64(const std::string& cpu, const std::vector<std::string>& attributes, bool android);

}  // namespace ingot::target
