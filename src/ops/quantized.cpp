#include "ops/quantized.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"

namespace ingot::ops {
namespace {

constexpr int64_t kTableSize = 256;

/// A number for each channel, which is a literal if they all agree.
class PerChannel {
 public:
  template <class Item, class Field>
  PerChannel(ir::Graph& graph, DType dtype, const std::vector<Item>& items, Field field) {
    std::vector<Expr> values;
    values.reserve(items.size());
    for (const Item& item : items) values.push_back(ir::cast(dtype, std::invoke(field, item)));
    if (std::ranges::count(values, values.at(0)) == std::ssize(values)) {
      common_ = values.front();
    } else {
      table_ = graph.from_elements(dtype, {values.size()}, values);
    }
  }

  Expr at(const Indices& i, int axis, DType dtype) const {
    return ir::cast(dtype, common_.defined() ? common_ : table_({i.at(axis)}));
  }

 private:
  Expr common_;
  Tensor table_;
};

Expr table_element(const Tensor& table, const Expr& key) {
  return table({ir::cast(DType::Index, key) - ir::range_of(key.dtype()).min});
}

struct Lookup {
  Tensor table;
  Tensor keys;
};

std::optional<Lookup> as_lookup(const Tensor& x) {
  const ir::Node& node = x.node();
  if (node.kind != ir::NodeKind::Compute || node.reduces() || node.value.op() != ir::Op::Read) return {};
  const Tensor table = x.graph().tensor(ir::tensor_of(node.value));
  if (table.node().kind != ir::NodeKind::Constant || table.shape() != Shape{kTableSize}) return {};
  for (const ir::TensorId source : node.sources()) {
    const Tensor keys = x.graph().tensor(source);
    if (is_8_bit(keys.dtype()) && keys.shape() == x.shape() &&
        node.value == table_element(table, keys(node.axes()))) {
      return Lookup{table, keys};
    }
  }
  return {};
}

/// A table that only adds a number and clamps is cheaper as arithmetic.
std::optional<Unary> as_clamp(const Tensor& table, DType key_type) {
  const auto at = [&](int64_t position) { return *ir::constant_element(table.node(), position).as_int(); };
  const int64_t low = at(0);
  const int64_t high = at(kTableSize - 1);
  int64_t last_low = 0;
  while (last_low + 1 < kTableSize && at(last_low + 1) == low) ++last_low;
  for (int64_t position = last_low; position < kTableSize; ++position) {
    if (at(position) != std::min(low + position - last_low, high)) return {};
  }
  const int64_t offset = low - last_low - ir::range_of(key_type).min;
  return [=, dtype = table.dtype()](const Expr& key) {
    return ir::cast(dtype, clamp(ir::cast(DType::I32, key) + offset, low, high));
  };
}

Tensor requantize_wide(ir::Graph& graph, const Shape& shape, const ir::ElementFunction& value,
                       const std::vector<Multiplier>& multipliers, const Encoding& output) {
  const PerChannel significands(graph, DType::I16, multipliers, &Multiplier::short_significand);
  const PerChannel shifts(graph, DType::I8, multipliers, [](const Multiplier& multiplier) {
    if (multiplier.exponent > 14) refuse("its scales give a factor over 2^14, which is too large");
    return 14 - multiplier.exponent;
  });
  return graph.compute(shape, [&](const Indices& i) {
    const auto own = [&](const PerChannel& numbers) {
      return numbers.at(i, static_cast<int>(i.size()) - 1, DType::I64);
    };
    const Expr halves = value(i) * own(significands) >> own(shifts);
    return output.stored(ir::cast(DType::I32, (halves + 1) >> 1));
  });
}

}  // namespace

Expr Encoding::centered(const Expr& stored) const { return ir::cast(DType::I32, stored) - zero_point; }

Expr Encoding::narrowed(const Expr& value) const {
  const auto step_of = [&](float limit) {
    const ir::Interval range = ir::range_of(dtype);
    return static_cast<int64_t>(
        std::clamp<double>(std::round(limit / scale) + zero_point, range.min, range.max));
  };
  return ir::cast(dtype, clamp(value, step_of(limits.low), step_of(limits.high)));
}

Tensor requantize(ir::Graph& graph, const Shape& shape, const ir::ElementFunction& value,
                  const std::vector<Multiplier>& multipliers, const Encoding& output) {
  if (value(ir::axes_of(shape)).dtype() == DType::I64)
    return requantize_wide(graph, shape, value, multipliers, output);
  const PerChannel significands(graph, DType::I32, multipliers, &Multiplier::significand);
  const PerChannel left_shifts(graph, DType::I8, multipliers, &Multiplier::left_shift);
  const PerChannel right_shifts(graph, DType::I8, multipliers, &Multiplier::right_shift);
  return graph.compute(shape, [&](const Indices& i) {
    const auto own = [&](const PerChannel& numbers) {
      return numbers.at(i, static_cast<int>(i.size()) - 1, DType::I32);
    };
    return output.stored(rescale(value(i), own(significands), own(left_shifts), own(right_shifts)));
  });
}

Expr round_to_steps(const Expr& x) {
  constexpr int kMostSteps = 1 << 17;
  const Expr bounded = clamp(x, -kMostSteps, kMostSteps);
  const Expr whole = ir::cast(DType::I32, bounded);
  const auto within = [](const Expr& value, int limit) {
    return apply(ir::Op::Within, {value, int32(-limit), int32(limit)});
  };
  return within(whole, kMostSteps) +
         within(ir::cast(DType::I32, (bounded - ir::cast(x.dtype(), whole)) * 2), 1);
}

Tensor quantize(const Tensor& x, const Encoding& output) {
  return map(x, [&](const Expr& real) { return output.stored(round_to_steps(real / output.scale)); });
}

Tensor dequantize(const Tensor& x, const ir::Quantization& quantization) {
  const PerChannel scales(x.graph(), DType::F32, quantization.scales, std::identity());
  const PerChannel zero_points(x.graph(), DType::I32, quantization.zero_points, std::identity());
  return x.graph().compute(x.shape(), [&](const Indices& i) {
    const Expr steps = ir::cast(DType::I32, x(i)) - zero_points.at(i, quantization.axis, DType::I32);
    return ir::cast(DType::F32, steps) * scales.at(i, quantization.axis, DType::F32);
  });
}

Tensor tabulate(ir::Graph& graph, int64_t first, const Unary& function) {
  const Tensor formula = graph.compute(
      {kTableSize}, [&](const Indices& i) { return function(ir::cast(DType::I32, i[0] + first)); });
  return graph.constant(formula.dtype(), formula.shape(), ir::evaluate_node(graph, formula.node()));
}

Expr look_up(ir::Graph& graph, const Expr& key, const Unary& function) {
  const Tensor table = tabulate(graph, ir::range_of(key.dtype()).min,
                                [&](const Expr& number) { return function(ir::cast(key.dtype(), number)); });
  const std::optional<Unary> arithmetic = as_clamp(table, key.dtype());
  return arithmetic ? (*arithmetic)(key) : table_element(table, key);
}

Tensor look_up(const Tensor& x, const Unary& function) {
  if (!is_8_bit(x.dtype())) return map(x, function);
  const std::optional<Lookup> earlier = as_lookup(x);
  const auto chained = [&](const Expr& key) {
    return function(earlier ? table_element(earlier->table, key) : key);
  };
  return map(earlier ? earlier->keys : x, [&](const Expr& key) { return look_up(x.graph(), key, chained); });
}

}  // namespace ingot::ops
