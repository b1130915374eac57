// Contracts as libraries take them: with dense operands, laid out as ingot/offload.h says.
#pragma once

#include <optional>

#include "ingot/offload.h"
#include "ir/extern.h"

namespace ingot::passes::offload {

/// Some of a node's axes, outermost first.
struct Axes {
  ir::Indices variables;
  ir::Shape extents;

  void add(const ir::Expr& variable, const ir::Expr& extent);
  bool empty() const { return variables.empty(); }
  ir::Expr count() const { return ir::element_count(extents); }
  friend Axes operator+(Axes outer, const Axes& inner);
};

/// A tensor that holds `value` along these axes: what `value` reads, if that lies so already.
ir::Tensor make_dense(ir::Graph& graph, const ir::Expr& value, const Axes& axes);

struct Form {
  ir::ExternInput source;
  ir::ExternInput weights;
  ir::Shape output_shape;
  Axes output;    ///< the node's axes, as the function writes them
  Axes channels;  ///< the last of those, along which a bias runs
  ingot_layer_settings settings{};
};

/// These take a float32 Contract, and give nothing if it has another form.
std::optional<Form> as_convolution(ir::Graph& graph, const ir::Node& node);
std::optional<Form> as_matmul(ir::Graph& graph, const ir::Node& node);

}  // namespace ingot::passes::offload
