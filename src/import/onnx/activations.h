// Activations that an attribute names, in recurrent layers and in ONNX Runtime's fused ones.
#pragma once

#include <deque>

#include "import/onnx/node.h"
#include "ops/elementwise.h"

namespace ingot::import::onnx {

/// Activations take their parameters from a list in turn, each only those that it has.
struct Parameters {
  std::deque<double> values;

  /// From an attribute that may be left out.
  static Parameters listed(Node& node, const std::string& name);
  double next(double fallback);
};

ops::Unary activation_of(const std::string& spelling, Parameters& alphas, Parameters& betas);

}  // namespace ingot::import::onnx
