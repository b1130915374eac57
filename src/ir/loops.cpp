#include "ir/loops.h"

namespace ingot::ir {
namespace {

std::vector<Expr*> operands_of_call(Call& call) {
  std::vector<Expr*> operands;
  for (std::vector<Call::Array>* arrays : {&call.inputs, &call.outputs}) {
    for (Call::Array& array : *arrays) {
      if (array.pointer.defined()) operands.push_back(&array.pointer);
      for (Expr& extent : array.shape) operands.push_back(&extent);
    }
  }
  if (call.failed.defined()) operands.push_back(&call.failed);
  return operands;
}

}  // namespace

const KernelFrame& kernel_frame() {
  const auto bound = [](const char* name) { return variable(name, DType::Index, {0, Interval{}.max}); };
  static const KernelFrame frame{variable("scratch", Type::pointer_to(DType::U8)), bound("row_begin"),
                                 bound("row_end"), bound("channel_begin"), bound("channel_end")};
  return frame;
}

std::vector<Expr*> operands_of(Stmt& stmt) {
  using Operands = std::vector<Expr*>;
  return visit(stmt, Overloaded{
                         [](Let& let) -> Operands { return {&let.value}; },
                         [](Assign& assign) -> Operands { return {&assign.value}; },
                         [](Store& store) -> Operands {
                           return {&store.pointer, &store.index, &store.value, &store.mask};
                         },
                         [](Prefetch& prefetch) -> Operands { return {&prefetch.pointer}; },
                         [](DotLoop& loop) {
                           Operands operands = {&loop.weights, &loop.end};
                           for (Expr& term : loop.terms) operands.push_back(&term);
                           for (Expr& total : loop.totals) operands.push_back(&total);
                           return operands;
                         },
                         [](For& loop) -> Operands { return {&loop.begin, &loop.end, &loop.condition}; },
                         [](Reserve& reserve) -> Operands { return {&reserve.bytes}; },
                         [](If& branch) -> Operands { return {&branch.condition}; },
                         [](Assert& assertion) -> Operands { return {&assertion.condition}; },
                         [](Call& call) { return operands_of_call(call); },
                         [](Launch& launch) {
                           Operands operands = {&launch.split.rows, &launch.split.channels};
                           for (Expr& argument : launch.arguments) operands.push_back(&argument);
                           return operands;
                         },
                     });
}

std::vector<Block*> blocks_of(Stmt& stmt) {
  if (auto* loop = std::get_if<For>(&stmt)) return {&loop->body};
  if (auto* branch = std::get_if<If>(&stmt)) return {&branch->then, &branch->otherwise};
  return {};
}

void transform(Block& block, const std::function<Expr(const Expr&)>& change) {
  for (Stmt& stmt : block) {
    for (Expr* operand : operands_of(stmt)) *operand = change(*operand);
    for (Block* inner : blocks_of(stmt)) transform(*inner, change);
  }
}

}  // namespace ingot::ir
