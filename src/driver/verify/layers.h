#pragma once

#include <vector>

#include "ir/graph.h"

namespace ingot::driver {

/// The tensors that the source model names and computes from its inputs, in its order. A branch or a loop
/// counts as one layer.
class Layers {
 public:
  explicit Layers(const ir::Graph& graph);

  const std::vector<ir::TensorId>& tensors() const { return tensors_; }
  size_t size() const { return tensors_.size(); }
  /// All that the first `count` layers hand on to the others or to the outputs. With these as its outputs, a
  /// model is fused as before, except across the cut.
  std::vector<ir::TensorId> cut_after(size_t count) const;
  /// How many layers there are up to the last convolution or matrix product, which usually gives the logits.
  size_t trunk_size() const { return trunk_size_; }

 private:
  std::vector<ir::TensorId> tensors_;
  std::vector<size_t> last_readers_;  ///< of each; `size()` for an output
  size_t trunk_size_ = 0;
};

}  // namespace ingot::driver
