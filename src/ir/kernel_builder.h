// Builds a Kernel node: a body in scalar loop IR, which the evaluator interprets and the emitters spell.
#pragma once

#include "ir/builder.h"
#include "ir/graph.h"

namespace ingot::ir {

/// Dense, row-major memory that a body writes and may read back. It holds nothing useful at first.
struct Cells {
  Expr pointer;
  Shape shape;
  Expr start = 0;

  Expr position(const Indices& indices) const { return start + flatten(indices, shape); }
  Expr operator()(const Indices& indices) const { return load(pointer, position(indices)); }
  /// The part whose first index is this.
  Cells row(const Expr& index) const;
};

/// The tensors that the statements read become the node's operands. A Select does not guard here: every read
/// must be in bounds, whatever the data, for a check may run later than the kernel does.
class KernelBuilder : public Builder {
 public:
  KernelBuilder(Graph& graph, DType dtype, Shape shape);

  const Cells& output() const { return output_; }
  /// Memory for this step alone, which all of its threads see.
  Cells scratch(DType dtype, Shape shape);

  /// Casts the value to the type of the cells.
  void store(const Cells& cells, const Indices& indices, const Expr& value);
  void assign(const Expr& variable, const Expr& value) { add(Assign{variable, value}); }
  /// From `begin` to below `end`, which may depend on data and are evaluated once. Neither is negative.
  void range(const std::string& name, const Expr& begin, const Expr& end, const LoopBody& body);
  /// Over the first axis of the output, shared among threads. If a body has this, it has nothing outside it.
  void for_each_row(const LoopBody& body);

  /// The body does not run if the output is empty.
  Tensor build(std::string name);

 private:
  Graph& graph_;
  Cells output_;
  Expr scratch_bytes_ = 0;
};

/// Whether a Kernel's body works on a range of rows.
bool shares_rows(const Node& kernel);

}  // namespace ingot::ir
