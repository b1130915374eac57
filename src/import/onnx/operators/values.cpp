// Operators that make tensors from attributes and shapes, or pass them on.
#include <algorithm>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/lists.h"

namespace ingot::import::onnx {
namespace {

template <class Element>
Tensor list_constant(Node& node, DType dtype, std::vector<Element> values) {
  const Shape shape = {values.size()};
  return node.graph().constant(dtype, shape, Bytes::own(std::move(values)));
}

Tensor constant(Node& node) {
  ir::Graph& graph = node.graph();
  if (node.has("value_int")) return graph.from_elements(DType::I64, {}, {node.wide_integer("value_int")});
  if (node.has("value_float"))
    return graph.from_elements(DType::F32, {}, {node.real_attribute("value_float")});
  if (node.has("value_ints")) return list_constant(node, DType::I64, node.wide_integers("value_ints"));
  if (node.has("value_floats")) return list_constant(node, DType::F32, node.reals("value_floats"));
  for (const char* name : {"sparse_value", "value_string", "value_strings"}) {
    if (node.has(name)) ops::unsupported("the attribute '{}'", name);
  }
  return node.tensor("value");
}

Tensor filled(Node& node, const Shape& shape, const Expr& value) {
  ops::require_valid(shape);
  for (const Expr& size : shape) ops::require(node.graph(), size >= 0, "a dimension is negative");
  return node.graph().compute(shape, [&](const Indices&) { return value; });
}

Tensor constant_of_shape(Node& node) {
  if (!node.has("value")) return filled(node, node.dimensions(0), ir::int_const(DType::F32, 0));
  const Tensor value = node.tensor("value");
  if (!ir::element_count(value.shape()).is(1)) refuse("the attribute 'value' must have one element");
  return filled(node, node.dimensions(0), ir::constant_element(value.node(), 0));
}

Tensor shape(Node& node) {
  const Tensor x = node.input(0);
  const auto position = [&](const std::string& name, int64_t fallback) {
    const int64_t value = node.has(name) ? node.wide_integer(name) : fallback;
    return static_cast<int>(std::clamp<int64_t>(value < 0 ? value + x.rank() : value, 0, x.rank()));
  };
  const int start = position("start", 0);
  const Shape sizes = ops::part(x.shape(), start, std::max(start, position("end", x.rank())));
  return node.graph().from_elements(DType::I64, {sizes.size()}, sizes);
}

Tensor range(Node& node) {
  node.ignore("stash_type");  // elements are computed in float32 at least
  ops::require_same_type({node.input(0), node.input(1), node.input(2)});
  return ops::range(node.graph(), node.number(0).dtype(), node.traced_scalar(0), node.traced_scalar(1),
                    node.traced_scalar(2));
}

Tensor eye_like(Node& node) {
  const Tensor x = node.input(0);
  ops::require_rank(x, 2, "the input");
  const DType dtype = node.has("dtype") ? node.dtype("dtype") : x.dtype();
  const int64_t diagonal = node.integer("k", 0);
  return node.graph().compute(x.shape(), [&](const Indices& i) {
    return select(equal(i[1] - i[0], diagonal), ir::int_const(dtype, 1), ir::int_const(dtype, 0));
  });
}

Tensor one_hot(Node& node) {
  const Tensor indices = ops::widened(node.input(0));
  const Tensor values = node.input(2);
  ops::require_shape(values, {2}, "the pair of values");
  const Expr depth = ops::to_size(node.graph(), ir::cast(DType::I64, node.traced_scalar(1)));
  return ops::one_hot(indices, node.axis(indices.rank() + 1, -1), depth, values({0}), values({1}));
}

}  // namespace

OperatorTable value_operators() {
  return {
      {"Constant", {constant, "no strings or sparse values"}},
      {"ConstantOfShape", constant_of_shape},
      {"Shape", shape},
      {"Size",
       [](Node& node) {
         return node.graph().from_elements(DType::I64, {}, {ir::element_count(node.input(0).shape())});
       }},
      {"Range", range},
      {"EyeLike", eye_like},
      {"OneHot", one_hot},
      {"Identity", [](Node& node) { return node.value(0); }},
  };
}

}  // namespace ingot::import::onnx
