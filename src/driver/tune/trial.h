// Building and measuring a candidate, each in a child process, so that neither a crash nor a hang ends
// tuning.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "driver/compile.h"
#include "driver/run.h"
#include "driver/tune/search.h"
#include "support/error.h"

namespace ingot::driver {

/// The child crashed, hung or was refused; or the candidate gave other results.
class TrialFailure : public UserError {
 public:
  using UserError::UserError;
};

using TimeLimit = std::optional<std::chrono::seconds>;

/// Compiles in this process, with these overrides. Returns the kernels that were built.
target::TunableKernels build_here(CompileRequest request, const target::KernelConfigs& overrides,
                                  Progress& progress);
/// The same in a child, which works in the package's folder.
target::TunableKernels build_apart(const CompileRequest& request, const target::KernelConfigs& overrides,
                                   TimeLimit limit);

struct Measurement {
  std::vector<Array> outputs;
  double ms = 0;      ///< with `RunRequest::time`: the least of the samples
  LayerTimes layers;  ///< with `RunRequest::profile`
};

/// All that tuning asks of a device: a package goes in, and its outputs and times come out.
using Runner = std::function<RunResult(const RunRequest&, Progress&)>;

/// Calls `runner` in a child, which works in the package's folder. A request's `machine` needs neither.
Measurement measure(const RunRequest& request, const Runner& runner, TimeLimit limit);

}  // namespace ingot::driver
