#include "import/tflite/layer.h"

#include <algorithm>
#include <cmath>

#include "ops/lists.h"
#include "ops/movement.h"

namespace ingot::import::tflite {
namespace {

ir::Quantization require_scales(const std::optional<ir::Quantization>& quantization,
                                const std::string& name) {
  if (!quantization) refuse("'{}' has no scale and zero point", name);
  return *quantization;
}

Expr limited(const Expr& x, const ops::Limits& limits) {
  const Expr raised = std::isinf(limits.low) ? x : max(x, ir::float_const(x.dtype(), limits.low));
  return std::isinf(limits.high) ? raised : min(raised, ir::float_const(x.dtype(), limits.high));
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

flexbuffers::Map Layer::named_options() const {
  const flatbuffers::Vector<uint8_t>* bytes = op_.custom_options();
  if (flatbuffers::VectorLength(bytes) == 0) return flexbuffers::Map::EmptyMap();
  if (!flexbuffers::VerifyBuffer(bytes->data(), bytes->size())) refuse("its options are damaged");
  return flexbuffers::GetRoot(bytes->data(), bytes->size()).AsMap();
}

std::vector<int> Layer::struct_options(size_t count) const {
  const std::vector<uint8_t> bytes = to_vector(op_.custom_options());
  if (bytes.size() < count * sizeof(int)) refuse("its options are cut short");
  std::vector<int> fields(count);
  std::memcpy(fields.data(), bytes.data(), count * sizeof(int));
  return fields;
}

int Layer::output_number(int position) const {
  if (position >= output_count()) refuse("output {} is missing", position);
  return op_.outputs()->Get(position);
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

Shape Layer::dimensions(int position, ir::Interval allowed, ops::Outside outside) const {
  const Tensor& list = input(position, {DType::I32, DType::I64});
  if (ops::fixed(ir::element_count(list.shape()), "the length of a list of sizes") > ops::kMaxKnownElements)
    refuse("input {} is too long for a list of sizes", position);
  return ops::sizes_in(list, known_, allowed, outside);
}

Expr Layer::dimension(int position) const {
  scalar(position);
  return dimensions(position).front();
}

Expr Layer::scalar(int position) const {
  return ops::traced_element(ops::reshape(input(position), {}), 0, known_);
}

Tensor Layer::real_weights(int position) const {
  const Tensor& stored = input(position, {DType::F32, DType::F16, DType::BF16, DType::I8, DType::U8});
  if (!ops::is_8_bit(stored.dtype())) return ops::widened(stored);
  ir::Quantization encoding = quantization(position);
  if (stored.dtype() == DType::I8) return ops::dequantize(stored, encoding);
  // The first converter gave int8 weights this type.
  std::ranges::fill(encoding.zero_points, 0);
  return ops::dequantize(ops::cast(DType::I8, stored), encoding);
}

void Layer::assign_variable(const Variables::Key& key, int position) const {
  variables_.assign(key, input(position), file_, number_of(position));
}

void Layer::update_input(int position, const Tensor& value) const {
  const int number = number_of(position);
  if (!file_.tensor(number).is_variable())
    refuse("its state '{}' is not marked as a variable", file_.name(number));
  variables_.assign(Variables::key_of(file_, number), value, file_, number);
}

bool Layer::is_quantized(int position) const {
  const DType dtype = input(position).dtype();
  return ops::is_8_bit(dtype) || (dtype == DType::I16 && has_scales(position));
}

bool Layer::has_scales(int position) const { return file_.quantization(number_of(position)).has_value(); }

ir::Quantization Layer::quantization(int position) const {
  const int number = number_of(position);
  return require_scales(file_.quantization(number, input(position).shape()), file_.name(number));
}

ops::Encoding Layer::encoding_of(int number) const {
  const DType dtype = file_.dtype(number);
  if (!ops::is_8_bit(dtype) && dtype != DType::I16 && dtype != DType::I32)
    ops::unsupported("the type {} for '{}'", name_of(dtype), file_.name(number));
  const ir::Quantization stored = require_scales(file_.quantization(number), file_.name(number));
  if (stored.scales.size() > 1) ops::unsupported("a scale for each channel of '{}'", file_.name(number));
  return {dtype, stored.scales.front(), static_cast<int>(stored.zero_points.front())};
}

ops::Quantized Layer::quantized(int position) const {
  return {input(position), encoding_of(number_of(position))};
}

ops::QuantizedWeights Layer::weights(int position, const Tensor& arranged, const Tensor& bias) const {
  input(position, {DType::I8, DType::U8, DType::I16});
  const int number = number_of(position);
  const auto [scales, zero_points, axis] = require_scales(file_.quantization(number), file_.name(number));
  if (std::ranges::count(zero_points, zero_points.front()) != std::ssize(zero_points)) {
    ops::unsupported("a zero point for each channel of '{}'", file_.name(number));
  }
  return {arranged, scales, static_cast<int>(zero_points.front()), bias};
}

ops::Encoding Layer::output_encoding(schema::Activation activation) const {
  ops::Encoding encoding = encoding_of(output_number());
  encoding.limits = limits_of(activation);
  return encoding;
}

ops::Unary activation_function(schema::Activation activation) {
  if (activation == schema::Activation::TANH) return ir::tanh;
  return [limits = limits_of(activation)](const Expr& x) { return limited(x, limits); };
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
  return std::isinf(limits.low) ? x : ops::map(x, [&](const Expr& value) { return limited(value, limits); });
}

}  // namespace ingot::import::tflite
