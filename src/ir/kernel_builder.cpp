#include "ir/kernel_builder.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

constexpr int kScratchAlignment = 8;

std::vector<Expr> variables_in(Block block) {
  std::vector<Expr> operands;
  transform(block, [&](const Expr& expr) { return operands.emplace_back(expr); });
  return find_all(Op::Var, operands);
}

}  // namespace

Cells Cells::row(const Expr& index) const {
  Shape inner(shape.begin() + 1, shape.end());
  const Expr first = start + index * element_count(inner);
  return {pointer, std::move(inner), first};
}

KernelBuilder::KernelBuilder(Graph& graph, DType dtype, Shape shape)
    : graph_(graph), output_{variable("out", Type::pointer_to(dtype)), std::move(shape)} {}

Cells KernelBuilder::scratch(DType dtype, Shape shape) {
  const Expr pointer = make(Op::Offset, Type::pointer_to(dtype), {kernel_frame().scratch, scratch_bytes_});
  scratch_bytes_ =
      scratch_bytes_ + ceil_div(element_count(shape) * size_of(dtype), kScratchAlignment) * kScratchAlignment;
  return {let("cells", pointer), std::move(shape)};
}

void KernelBuilder::store(const Cells& cells, const Indices& indices, const Expr& value) {
  add(Store{cells.pointer, cells.position(indices), cast(cells.pointer.dtype(), value), bool_const(true)});
}

void KernelBuilder::range(const std::string& name, const Expr& begin, const Expr& end, const LoopBody& body) {
  const Expr first = let("begin", begin);
  const Expr last = let("end", end);
  loop(name, first, last, std::clamp<int64_t>(end.bounds().max, 0, range_of(DType::I32).max), body);
}

void KernelBuilder::for_each_row(const LoopBody& body) {
  loop("row", kernel_frame().row_begin, kernel_frame().row_end, output_.shape.at(0), body);
}

Tensor KernelBuilder::build(std::string name) {
  Function body{std::move(name), {output_.pointer}, finish()};
  if (const Expr has_work = element_count(output_.shape) > 0; !has_work.is(1))
    body.body = {If{has_work, std::move(body.body), {}}};

  std::vector<TensorId> operands;
  const auto lower = [&](const Expr& read) {
    if (read.op() != Op::Read) return read;
    const auto place = std::ranges::find(operands, tensor_of(read)) - operands.begin();
    if (place == std::ssize(operands)) {
      operands.push_back(tensor_of(read));
      body.parameters.push_back(variable("in" + std::to_string(place), Type::pointer_to(read.dtype())));
    }
    return load(body.parameters[place + 1], flatten(read.args(), graph_[tensor_of(read)].shape));
  };
  transform(body.body, [&](const Expr& expr) { return rewrite(expr, lower); });
  const std::vector<Expr> variables = variables_in(body.body);
  std::ranges::copy_if(variables, std::back_inserter(body.parameters), is_symbol);
  return graph_.add({.kind = NodeKind::Kernel,
                     .dtype = output_.pointer.dtype(),
                     .shape = output_.shape,
                     .operands = std::move(operands),
                     .body = std::make_shared<const Function>(std::move(body)),
                     .scratch_bytes = scratch_bytes_});
}

bool shares_rows(const Node& kernel) {
  return std::ranges::count(variables_in(kernel.body->body), kernel_frame().row_begin) > 0;
}

}  // namespace ingot::ir
