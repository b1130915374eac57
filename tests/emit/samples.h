// Runs an expression through the evaluator, before and after it is legalised.
#pragma once

#include <cstring>
#include <functional>
#include <random>
#include <vector>

#include "emit/legalize.h"
#include "ir/evaluate.h"

namespace ingot::emit {

inline target::Target modern_target() {
  return {.triple = "x86_64-linux-gnu", .features = {"fma", "sse4.1"}};
}
inline target::Target bare_target() { return {}; }

/// The values of one operand.
struct Samples {
  ir::DType dtype;
  Bytes data;

  int64_t size() const { return std::ssize(data) / size_of(dtype); }
};

using Operands = std::vector<ir::Expr>;
using Formula = std::function<ir::Expr(const Operands&)>;

inline Samples evaluate_on(const std::vector<Samples>& inputs, const Formula& formula) {
  ir::Graph graph;
  const ir::Shape shape = {inputs.front().size()};
  const ir::Tensor result = graph.compute(shape, [&](const ir::Indices& i) {
    Operands operands;
    for (const Samples& input : inputs) operands.push_back(graph.constant(input.dtype, shape, input.data)(i));
    return formula(operands);
  });
  return {result.dtype(), evaluate_node(graph, result.node())};
}

inline Formula formula_of(ir::Op op) {
  return [op](const Operands& x) { return apply(op, x); };
}

inline Formula legalized(const Formula& formula, const target::Target& target) {
  return [=](const Operands& x) { return legalize(formula(x), target); };
}

inline Samples converted(ir::DType to, const Samples& samples) {
  return evaluate_on({samples}, [to](const Operands& x) { return cast(to, x[0]); });
}

inline Samples samples_of(ir::DType dtype, const std::vector<double>& values) {
  return converted(dtype, {ir::DType::F64, Bytes::own(values)});
}

template <class T>
std::vector<T> elements_of(const Samples& samples) {
  std::vector<T> values(samples.data.size() / sizeof(T));
  std::memcpy(values.data(), samples.data.data(), samples.data.size());
  return values;
}

inline std::vector<double> doubles_of(const Samples& samples) {
  return elements_of<double>(converted(ir::DType::F64, samples));
}

inline Samples random_bits(ir::DType dtype, int count, int seed = 1) {
  std::mt19937 random(seed);
  std::vector<uint8_t> bytes(static_cast<size_t>(count) * size_of(dtype));
  for (uint8_t& byte : bytes) byte = random();
  return {dtype, Bytes::own(std::move(bytes))};
}

inline std::vector<double> sweep(double first, double last, int count) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = first + (last - first) * i / (count - 1);
  return values;
}

/// Two lists that together hold each pair of values.
template <class T>
std::pair<std::vector<T>, std::vector<T>> all_pairs(const std::vector<T>& left, const std::vector<T>& right) {
  std::pair<std::vector<T>, std::vector<T>> lists;
  for (const T a : left) {
    lists.first.insert(lists.first.end(), right.size(), a);
    lists.second.insert(lists.second.end(), right.begin(), right.end());
  }
  return lists;
}

}  // namespace ingot::emit
