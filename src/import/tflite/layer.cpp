#include "import/tflite/layer.h"

#include <algorithm>
#include <cmath>

namespace ingot::import::tflite {
namespace {

ir::Quantization require_scales(const std::optional<ir::Quantization>& quantization,
                                const std::string& name) {
  if (!quantization) refuse("'{}' has no scale and zero point", name);
  return *quantization;
}

}  // namespace

const void* Layer::empty_table() {
  static const flatbuffers::DetachedBuffer buffer = [] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::CreateOpaque(builder));
    return builder.Release();
  }();
  return flatbuffers::GetRoot<schema::Opaque>(buffer.data());
}

int Layer::number_of(int position) const {
  input(position);
  return op_.inputs()->Get(position);
}

const Tensor& Layer::input(int position) const {
  if (!has_input(position)) refuse("input {} is missing", position);
  return inputs_[position];
}

const Tensor& Layer::input(int position, std::initializer_list<DType> types) const {
  const Tensor& x = input(position);
  if (std::ranges::count(types, x.dtype()) == 0) {
    ops::unsupported("the type {} for input {} ('{}')", name_of(x.dtype()), position,
                     file_.name(number_of(position)));
  }
  return x;
}

std::vector<int64_t> Layer::integers(int position) const {
  const auto& elements = known_.of(input(position, {DType::I32, DType::I64}).id());
  if (!elements || !std::ranges::all_of(*elements, &Expr::is_const)) {
    ops::unsupported("a shape or axis that is known only at run time ('{}')",
                     file_.name(number_of(position)));
  }
  std::vector<int64_t> values;
  // Larger values mean no more, and sums of them could overflow.
  for (const Expr& element : *elements)
    values.push_back(std::clamp(*element.as_int(), -ops::kMaxElements, ops::kMaxElements));
  return values;
}

int64_t Layer::integer(int position) const {
  const std::vector<int64_t> values = integers(position);
  if (values.size() != 1) refuse("input {} holds {} numbers, but needs one", position, values.size());
  return values.front();
}

bool Layer::has_scales(int position) const { return file_.quantization(number_of(position)).has_value(); }

ir::Quantization Layer::quantization(int position) const {
  const int number = number_of(position);
  return require_scales(file_.quantization(number, input(position).shape()), file_.name(number));
}

ops::Encoding Layer::encoding_of(int number) const {
  const DType dtype = file_.dtype(number);
  if (!ops::is_8_bit(dtype)) ops::unsupported("the type {} for '{}'", name_of(dtype), file_.name(number));
  const ir::Quantization stored = require_scales(file_.quantization(number), file_.name(number));
  if (stored.scales.size() > 1) ops::unsupported("a scale for each channel of '{}'", file_.name(number));
  return {dtype, stored.scales.front(), static_cast<int>(stored.zero_points.front())};
}

ops::Quantized Layer::quantized(int position) const {
  return {input(position), encoding_of(number_of(position))};
}

ops::QuantizedWeights Layer::weights(int position, const Tensor& arranged, const Tensor& bias) const {
  input(position, {DType::I8, DType::U8});
  const int number = number_of(position);
  const auto [scales, zero_points, axis] = require_scales(file_.quantization(number), file_.name(number));
  if (std::ranges::count(zero_points, zero_points.front()) != std::ssize(zero_points)) {
    ops::unsupported("a zero point for each channel of '{}'", file_.name(number));
  }
  return {arranged, scales, static_cast<int>(zero_points.front()), bias};
}

ops::Encoding Layer::output_encoding(schema::Activation activation) const {
  ops::Encoding encoding = encoding_of(op_.outputs()->Get(0));
  encoding.limits = limits_of(activation);
  return encoding;
}

ops::Limits limits_of(schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE: return {};
    case schema::Activation::RELU: return {.low = 0};
    case schema::Activation::RELU_N1_TO_1: return {-1, 1};
    case schema::Activation::RELU6: return {0, 6};
    default:
      ops::unsupported("fused activation {} ({})", static_cast<int>(activation),
                       schema::EnumNameActivation(activation));
  }
}

Tensor activate(const Tensor& x, const ops::Limits& limits) {
  if (std::isinf(limits.low)) return x;
  return ops::map(x, [&](const Expr& value) {
    const Expr raised = max(value, ir::float_const(x.dtype(), limits.low));
    return std::isinf(limits.high) ? raised : min(raised, ir::float_const(x.dtype(), limits.high));
  });
}

}  // namespace ingot::import::tflite
