// The Extern node: a Kernel whose body calls a C function that ingot did not write.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/loops.h"

namespace ingot::ir {

/// A tensor, and the shape that the function is told. Without a tensor, the function gets a null pointer.
struct ExternInput {
  Tensor tensor;
  Shape shape;
};

/// An Extern with one dense output. What the function returns is ignored.
Tensor call_extern(Graph& graph, const std::string& kernel, const std::string& function,
                   const std::vector<ExternInput>& inputs, const Shape& told, DType dtype,
                   const Shape& shape);

struct ExternOutput {
  DType dtype = DType::F32;
  Shape shape;
};

struct ExternResults {
  std::vector<Tensor> outputs;
  Tensor succeeded;  ///< a scalar Bool: whether the function returned 0
};

/// An Extern with any number of outputs, and a status.
ExternResults call_checked_extern(Graph& graph, const std::string& kernel, const std::string& function,
                                  const std::vector<ExternInput>& inputs,
                                  const std::vector<ExternOutput>& outputs);

/// Only a run gives such a node its value, even if its operands are constant.
bool is_extern(const Node& node);

/// The distinct functions that these call, in order.
std::vector<std::string> functions_called_by(const std::vector<Function>& kernels);

}  // namespace ingot::ir
