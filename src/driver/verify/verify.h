#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "driver/run.h"
#include "driver/verify/compare.h"

namespace ingot::driver {

struct VerifyRequest {
  CompileRequest compile;
  RunRequest run;                   ///< but for the package
  std::optional<double> tolerance;  ///< by default, from the model's float types
};

struct TensorCheck {
  std::string tensor;
  std::string layer;  ///< that gives it
  std::string dtype;
  std::vector<int64_t> shape;
  Comparison comparison;
};

struct Verdict {
  double tolerance = 0;
  std::vector<std::pair<std::string, std::vector<int64_t>>> input_shapes;
  std::vector<TensorCheck> outputs;  ///< of the model as compiled
  std::vector<TensorCheck> layers;   ///< each on its own, up to the first that differs
  std::optional<TensorCheck> first_difference;
  /// Whether that shows only with the layers before it: through fusion, or through rounding that has grown.
  bool needs_earlier_layers = false;
};

/// For floats, as a share of a tensor's largest magnitude.
double default_tolerance(const ir::Graph& graph, bool mixes_precision = false);

/// Compiles and runs the model, and compares it with the reference evaluator.
Verdict verify(const VerifyRequest& request, Progress& progress);

std::string to_text(const Verdict& verdict);
std::string to_json(const Verdict& verdict);
/// Where the first difference is, and how large.
std::string explain_difference(const TensorCheck& difference, bool needs_earlier_layers);

}  // namespace ingot::driver
