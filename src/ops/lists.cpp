#include "ops/lists.h"

#include "ops/facts.h"

namespace ingot::ops {
namespace {

/// ceil((limit - start) / delta), or 0.
Expr range_length(ir::Graph& graph, const Expr& start, const Expr& limit, const Expr& delta) {
  require(graph, not_equal(delta, 0), "the step is 0");
  const bool is_static = start.is_const() && limit.is_const();
  if (is_float(start.dtype()) || !delta.is_const() || is_static) {
    const auto as_real = [](const Expr& x) { return ir::cast(DType::F64, x); };
    return to_size(graph,
                   ir::cast(DType::I64, max(ceil((as_real(limit) - as_real(start)) / as_real(delta)), 0)));
  }
  const bool is_plain = is_plain_size(start) && is_plain_size(limit);
  const auto wide = [&](const Expr& x) { return ir::cast(is_plain ? DType::Index : DType::I64, x); };
  const Expr distance = delta.bounds().min > 0 ? wide(limit) - wide(start) : wide(start) - wide(limit);
  const Expr length = ceil_div(given_facts(graph, max(distance, 0)), abs(wide(delta)));
  return is_plain ? length : to_size(graph, length);
}

}  // namespace

Shape sizes_in(const Tensor& list, ir::KnownElements& known, ir::Interval allowed, Outside outside) {
  Shape sizes;
  for (int64_t k = 0; k < fixed(ir::element_count(list.shape()), "the length of a list"); ++k) {
    const Expr element = traced_element(list, k, known);
    const Expr size = is_plain_size(element) ? ir::cast(DType::Index, element)
                                             : to_size(list.graph(), element, allowed, outside);
    sizes.push_back(given_facts(list.graph(), size));
  }
  return sizes;
}

Tensor range(ir::Graph& graph, DType dtype, const Expr& start, const Expr& limit, const Expr& delta) {
  const Shape shape = {range_length(graph, start, limit, delta)};
  require_valid(shape);
  const DType working =
      is_integer(dtype) && is_plain_size(start) && is_plain_size(delta) ? DType::Index : dtype;
  return graph.compute(shape, [&](const Indices& i) {
    return ir::cast(dtype, ir::cast(working, start) + ir::cast(working, i[0]) * ir::cast(working, delta));
  });
}

}  // namespace ingot::ops
