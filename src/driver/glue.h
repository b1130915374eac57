// The code around a model's own where there is no runtime library. It is LLVM IR, so it needs no compiler.
#pragma once

#include <string>
#include <vector>

#include "package/mlf/module.h"
#include "support/files.h"
#include "target/target.h"

namespace ingot {
/// The files of runtime/glue/.
Files glue_files();
}  // namespace ingot

namespace ingot::driver {

/// What a library's statuses mean, from -2 up. The last is for any other status.
std::vector<std::string> status_messages(const runtime::Manifest& manifest);

/// A workspace has room to be aligned, then the tensors, then scratch for each thread.
struct WorkspaceLayout {
  explicit WorkspaceLayout(const runtime::Manifest& manifest);
  int64_t bytes_for_one_thread() const;

  int64_t tensor_bytes;
  int64_t scratch_bytes;
};

/// The section that `library_glue` leaves to be filled with the weights.
std::string weight_section(const target::Target& target);

/// The functions of a native library's header.
std::string library_glue(const runtime::Manifest& manifest, const std::string& module_name,
                         const target::Target& target);

}  // namespace ingot::driver
