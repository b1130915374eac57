// TVM's graph JSON and its dictionary of tensors. See docs/executors.md.
#pragma once

#include <string>
#include <vector>

#include "support/npz.h"

namespace ingot::executor {
struct GraphForm;
}

namespace ingot::package {

struct GraphFiles {
  std::string json;
  std::vector<Bytes> parameters;  ///< the pieces of the .params file
};

/// Each weight's data starts a multiple of INGOT_ALIGNMENT into its file, so that it can be used in place.
/// That lengthens the weights of `form`.
GraphFiles to_files(executor::GraphForm& form);

/// The pieces of a .params file. Data that is short of its shape is followed by zeros.
std::vector<Bytes> parameters_file(const std::vector<Array>& tensors);

}  // namespace ingot::package
