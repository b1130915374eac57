#include "ir/extern.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

const Call* call_in(const Block& block) {
  if (block.size() != 1) return nullptr;
  const auto* guard = std::get_if<If>(&block.front());
  return guard != nullptr ? call_in(guard->then) : std::get_if<Call>(&block.front());
}

Expr output_pointer(DType dtype) { return variable("out", Type::pointer_to(dtype)); }

/// Completes a Call that has its outputs, and makes it the body of a node.
Tensor add_node(Graph& graph, const std::string& kernel, Call call, const std::vector<ExternInput>& inputs,
                DType dtype, const Shape& shape) {
  Function body{kernel, {output_pointer(dtype)}};
  std::vector<TensorId> operands;
  for (const auto& [tensor, told] : inputs) {
    Call::Array& array = call.inputs.emplace_back(Call::Array{{}, told});
    if (!tensor.defined()) continue;
    array.pointer = variable("in" + std::to_string(operands.size()), Type::pointer_to(tensor.dtype()));
    body.parameters.push_back(array.pointer);
    operands.push_back(tensor.id());
  }
  const Expr has_work = call.failed.defined() ? bool_const(true) : element_count(shape) > 0;
  body.body = {std::move(call)};
  if (!has_work.is(1)) body.body = {If{has_work, std::move(body.body), {}}};

  std::vector<Expr> used;
  transform(body.body, [&](const Expr& expr) { return used.emplace_back(expr); });
  std::ranges::copy_if(find_all(Op::Var, used), std::back_inserter(body.parameters), is_symbol);
  return graph.add({.kind = NodeKind::Kernel,
                    .dtype = dtype,
                    .shape = shape,
                    .operands = std::move(operands),
                    .body = std::make_shared<const Function>(std::move(body))});
}

DType unsigned_of_size(int bytes) {
  if (bytes <= 2) return bytes == 1 ? DType::U8 : DType::U16;
  return bytes == 4 ? DType::U32 : DType::U64;
}

/// An element of an array that starts at word `start`.
Expr element_in(const Tensor& words, const Expr& start, const Expr& position, DType dtype) {
  constexpr int kByteBits = 8;
  const int per_word = size_of(words.dtype()) / size_of(dtype);
  const Expr word = words({start + position / per_word});
  const Expr shift = cast(words.dtype(), position % per_word * size_of(dtype) * kByteBits);
  const Expr bits = per_word == 1 ? word : cast(unsigned_of_size(size_of(dtype)), word >> shift);
  return dtype == DType::Bool ? not_equal(bits, 0) : bitcast(dtype, bits);
}

}  // namespace

Tensor call_extern(Graph& graph, const std::string& kernel, const std::string& function,
                   const std::vector<ExternInput>& inputs, const Shape& told, DType dtype,
                   const Shape& shape) {
  return add_node(graph, kernel, {function, {}, {{output_pointer(dtype), told}}}, inputs, dtype, shape);
}

// A node has one tensor. So the outputs, and then the status, lie in a list of words as wide as the widest
// element, and each is a map of those, which fuses into its readers.
ExternResults call_checked_extern(Graph& graph, const std::string& kernel, const std::string& function,
                                  const std::vector<ExternInput>& inputs,
                                  const std::vector<ExternOutput>& outputs) {
  int word_bytes = 1;
  for (const ExternOutput& output : outputs) word_bytes = std::max(word_bytes, size_of(output.dtype));
  const DType word = unsigned_of_size(word_bytes);
  Call call{function};
  Indices starts = {0};
  for (const auto& [dtype, shape] : outputs) {
    call.outputs.push_back({offset(output_pointer(word), starts.back()), shape});
    starts.push_back(starts.back() + ceil_div(element_count(shape) * size_of(dtype), word_bytes));
  }
  call.failed = offset(output_pointer(word), starts.back());
  const Tensor words = add_node(graph, kernel, std::move(call), inputs, word, {starts.back() + 1});

  ExternResults results;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const ExternOutput& output = outputs[k];
    results.outputs.push_back(graph.compute(output.shape, [&](const Indices& i) {
      return element_in(words, starts[k], flatten(i, output.shape), output.dtype);
    }));
  }
  results.succeeded = graph.compute({}, [&](const Indices&) { return equal(words({starts.back()}), 0); });
  return results;
}

bool is_extern(const Node& node) { return node.body && call_in(node.body->body) != nullptr; }

std::vector<std::string> functions_called_by(const std::vector<Function>& kernels) {
  std::vector<std::string> names;
  for (const Function& kernel : kernels) {
    const Call* call = call_in(kernel.body);
    if (call != nullptr && std::ranges::count(names, call->function) == 0) names.push_back(call->function);
  }
  return names;
}

}  // namespace ingot::ir
