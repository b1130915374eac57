// The files that go to another machine, and those that come back.
#pragma once

#include <string>

#include "driver/run.h"

namespace ingot::driver::remote {

/// An .npz file with every input, as the model takes it.
std::string pack_inputs(const runtime::Manifest& manifest, const RunRequest& request, Progress& progress);

struct Reply {
  std::string report;        ///< of --json
  std::string outputs;       ///< an .npz file
  std::string chrome_trace;  ///< may be empty
};

/// Completes a result that has its manifest. Returns false if the reply does not fit that.
bool unpack(const Reply& reply, const RunRequest& request, RunResult& result);

}  // namespace ingot::driver::remote
