// The C functions that a model calls: where they come from, and which outputs can reach them.
#pragma once

#include "driver/compile.h"
#include "driver/pipeline.h"

namespace ingot::driver {

/// Throws UserError if the output, the executor or the runtime cannot carry what the request asks for.
void check_externs(const CompileRequest& request);

/// The libraries that a native package needs, to call these functions.
std::vector<package::ExternLibrary> libraries_for(const std::vector<std::string>& functions,
                                                  const CompileRequest& request);

/// LLVM IR that leaves these functions to the linker of the user's program.
std::string extern_glue(const std::vector<std::string>& functions);

/// For --dump-offloads. It remembers the layers of a model as it was imported.
class OffloadReport {
 public:
  explicit OffloadReport(const ir::Graph& imported);

  std::string text(const runtime::Manifest& manifest, const std::vector<std::string>& back_ends) const;

 private:
  std::vector<std::string> layers_;
  std::set<std::string> products_;
};

}  // namespace ingot::driver
