// Sequences and optionals exist only while a model is imported. Each goes from node to node as a stand-in, a
// tensor that nothing reads. An optional with a value is that value.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "ops/common.h"

namespace ingot::import::onnx {

using Tensors = std::vector<ir::Tensor>;

/// A list of tensors, or else the slices along the first axis of one, whose number may be open.
class Sequence {
 public:
  explicit Sequence(Tensors elements = {}) : elements_(std::move(elements)) {}
  static Sequence of_slices(const ir::Tensor& stack);

  bool is_stacked() const { return stack_.defined(); }
  ir::Expr length() const { return is_stacked() ? stack_.dim(0) : std::ssize(elements_); }
  /// The length must be known.
  Tensors elements() const;
  /// There must be an element, and all must have one shape.
  ir::Tensor stack() const;
  Sequence followed_by(const Sequence& rest) const;

 private:
  std::optional<ir::Shape> common_shape() const;

  Tensors elements_;
  ir::Tensor stack_;
};

/// In these functions, a value is a tensor or a stand-in.
class Containers {
 public:
  explicit Containers(ir::Graph& graph) : graph_(graph) {}

  ir::Tensor stand_in(const Sequence& sequence);
  ir::Tensor empty_optional();

  bool is_tensor(const ir::Tensor& value) const { return !contents_.contains(value.id()); }
  bool is_empty_optional(const ir::Tensor& value) const { return !is_tensor(value) && !sequence_in(value); }
  const Sequence* sequence_in(const ir::Tensor& value) const;

  /// The tensors in some values, which is how they leave a branch, an iteration or the model. A sequence of
  /// open length is one tensor.
  Tensors flatten(const Tensors& values) const;
  /// Values like `models`, made of the first of `tensors`.
  Tensors rebuild(const Tensors& models, std::span<const ir::Tensor> tensors);
  /// Whether one could be rebuilt from the tensors of the other.
  bool are_alike(const ir::Tensor& a, const ir::Tensor& b) const;

 private:
  ir::Tensor add(const ir::Expr& length, std::optional<Sequence> contents);

  ir::Graph& graph_;
  std::unordered_map<ir::TensorId, std::optional<Sequence>> contents_;
};

}  // namespace ingot::import::onnx
