// Makes small tensors and evaluates them.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "ir/evaluate.h"
#include "ops/common.h"

namespace ingot::ops {

using Floats = std::vector<float>;

inline Tensor floats(ir::Graph& graph, const Shape& shape, const Floats& values) {
  return graph.constant(DType::F32, shape, Bytes::own(values));
}

/// Holds 0, 1, 2, ...
inline Tensor counting(ir::Graph& graph, const Shape& shape) {
  Floats values(*ir::element_count(shape).as_int());
  std::iota(values.begin(), values.end(), 0.0F);
  return floats(graph, shape, values);
}

template <class Element = float>
std::vector<Element> elements_in(const Bytes& bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  if (!elements.empty()) std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

template <class Element = float>
std::vector<Element> values_of(const Tensor& x) {
  return elements_in<Element>(ir::evaluate(x.graph(), {x.id()}).front());
}

inline auto is_close_to(const Floats& expected) {
  return testing::Pointwise(testing::FloatNear(1e-5F), expected);
}

inline auto is_refused_with(const std::string& text) {
  return testing::ThrowsMessage<UserError>(testing::HasSubstr(text));
}

}  // namespace ingot::ops
