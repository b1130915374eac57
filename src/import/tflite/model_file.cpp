#include "import/tflite/model_file.h"

#include <algorithm>
#include <cmath>

#include "import/errors.h"
#include "import/tflite/unpack.h"
#include "support/text.h"

namespace ingot::import::tflite {
namespace {

using ir::DType;

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kHeaderSize = 8;

template <class Table>
const Table& entry(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, int64_t number,
                   std::string_view kind) {
  if (number < 0 || number >= static_cast<int64_t>(flatbuffers::VectorLength(list)))
    refuse("there is no {} {}", kind, number);
  return *list->Get(number);
}

std::optional<DType> to_dtype(schema::TensorType type) {
  using enum schema::TensorType;
  switch (type) {
    case FLOAT32: return DType::F32;
    case FLOAT16: return DType::F16;
    case BFLOAT16: return DType::BF16;
    case FLOAT64: return DType::F64;
    case INT4:
    case INT8: return DType::I8;
    case INT16: return DType::I16;
    case UINT16: return DType::U16;
    case UINT32: return DType::U32;
    case COMPLEX64:
    case UINT64: return DType::U64;
    case RESOURCE:
    case INT32: return DType::I32;
    case INT64: return DType::I64;
    case UINT8: return DType::U8;
    case BOOL: return DType::Bool;
    default: return std::nullopt;
  }
}

}  // namespace

std::string custom_operator(std::string_view name) { return fmt::format("custom operator '{}'", name); }

ModelFile::ModelFile(Bytes contents) : contents_(std::move(contents)) {
  const auto* start = reinterpret_cast<const uint8_t*>(contents_.data());
  if (contents_.size() < kHeaderSize || !schema::ModelBufferHasIdentifier(start)) {
    refuse_with_remedy("this is not a TFLite model. Check the file, or name its format with --model-format.");
  }
  flatbuffers::Verifier verifier(start, std::min<size_t>(contents_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!schema::VerifyModelBuffer(verifier)) {
    refuse_with_remedy("the file is damaged or cut short. Copy or export it again.");
  }
  model_ = schema::GetModel(start);
  if (model_->version() != kSchemaVersion) ops::unsupported("version {} of the format", model_->version());
  for (size_t k = 0; k < flatbuffers::VectorLength(model_->metadata()); ++k) {
    // Nothing else tells TFLite Micro's compressed weights from plain ones.
    if (flatbuffers::GetString(model_->metadata()->Get(k)->name()) == "COMPRESSION_METADATA") {
      ops::unsupported("compression of weights");
    }
  }
  subgraph_ = &entry(model_->subgraphs(), 0, "subgraph");
}

ModelFile ModelFile::subgraph(int number) const {
  ModelFile other = *this;
  other.subgraph_ = &entry(model_->subgraphs(), number, "subgraph");
  other.subgraph_number_ = number;
  return other;
}

int ModelFile::operator_count() const {
  return static_cast<int>(flatbuffers::VectorLength(subgraph_->operators()));
}

const schema::Operator& ModelFile::operator_at(int position) const {
  return entry(subgraph_->operators(), position, "operator");
}

std::string ModelFile::type_of(const schema::Operator& op) const {
  const schema::OperatorCode& stored = entry(model_->operator_codes(), op.code_index(), "operator code");
  const schema::Builtin code = std::max(stored.code(), schema::Builtin{stored.small_code()});
  if (code == schema::Builtin::CUSTOM) return custom_operator(flatbuffers::GetString(stored.custom_name()));
  const std::string name = schema::EnumNameBuiltin(code);
  return name.empty() ? fmt::format("built-in operator {}", static_cast<int>(code)) : name;
}

const schema::Tensor& ModelFile::tensor(int number) const {
  return entry(subgraph_->tensors(), number, "tensor");
}

std::string ModelFile::name(int number) const {
  const std::string stored = flatbuffers::GetString(tensor(number).name());
  return stored.empty() ? fmt::format("tensor_{}", number) : stored;
}

std::optional<std::string> ModelFile::unsupported_feature(int number) const {
  const schema::Tensor& stored = tensor(number);
  if (stored.type() == schema::TensorType::INT4 && data_of(stored).size() == 0) return "int4 activations";
  if (stored.external_buffer() != 0) return "weights in another file";
  if (stored.quantization() != nullptr && stored.quantization()->custom_scheme() != 0) {
    return "blockwise or custom quantisation";
  }
  if (to_dtype(stored.type())) return std::nullopt;
  const std::string type = lower_case(schema::EnumNameTensorType(stored.type()));
  return type.empty() ? fmt::format("tensors of type {}", static_cast<int>(stored.type()))
                      : type + " tensors";
}

DType ModelFile::dtype(int number) const {
  if (const auto feature = unsupported_feature(number))
    ops::unsupported("'{}': the use of {}", name(number), *feature);
  return *to_dtype(tensor(number).type());
}

ir::Shape ModelFile::shape(int number) const {
  const std::vector<int> sizes = to_vector(tensor(number).shape());
  ir::Shape stored(sizes.begin(), sizes.end());
  ops::require_valid(stored);
  return stored;
}

std::optional<ir::Quantization> ModelFile::quantization(int number) const {
  const schema::Quantization* stored = tensor(number).quantization();
  if (stored == nullptr || !ir::is_integer(dtype(number))) return std::nullopt;
  ir::Quantization result{to_vector(stored->scales()), to_vector(stored->zero_points()), stored->axis()};
  auto& [scales, zero_points, axis] = result;
  if (scales.empty() || scales == std::vector{0.0F}) return std::nullopt;
  if (zero_points.size() <= 1)
    zero_points.resize(scales.size(), zero_points.empty() ? 0 : zero_points.front());
  if (zero_points.size() != scales.size()) {
    refuse("'{}' has {} scales but {} zero points", name(number), scales.size(), zero_points.size());
  }
  for (const float scale : scales) {
    if (!std::isfinite(scale) || scale < 0) refuse("'{}' has a scale of {}", name(number), scale);
  }
  for (const int64_t zero_point : zero_points) {
    if (!ir::range_of(dtype(number)).contains({zero_point, zero_point})) {
      refuse("'{}' is {}, but has a zero point of {}", name(number), name_of(dtype(number)), zero_point);
    }
  }
  if (scales.size() == 1) axis = 0;
  return result;
}

std::optional<ir::Quantization> ModelFile::quantization(int number, const ir::Shape& shape) const {
  std::optional<ir::Quantization> result = quantization(number);
  if (!result || result->scales.size() == 1) return result;
  result->axis = ops::to_axis(result->axis, static_cast<int>(shape.size()));
  if (shape[result->axis] != ir::Expr(result->scales.size())) {
    refuse("'{}' has {} scales along axis {} of shape {}", name(number), result->scales.size(), result->axis,
           ir::to_string(shape));
  }
  return result;
}

Bytes ModelFile::data_of(const schema::Tensor& stored) const {
  if (stored.buffer() == 0) return {};
  const schema::Buffer& buffer = entry(model_->buffers(), stored.buffer(), "buffer");
  if (flatbuffers::VectorLength(buffer.data()) > 0) {
    return contents_.slice(reinterpret_cast<const std::byte*>(buffer.data()->Data()) - contents_.data(),
                           buffer.data()->size());
  }
  if (buffer.offset() <= 1) return {};  // 1 is the writer's placeholder
  if (buffer.offset() > contents_.size() || buffer.size() > contents_.size() - buffer.offset()) {
    refuse_with_remedy("the file ends before the data of '{}' does. Copy or export it again.",
                       flatbuffers::GetString(stored.name()));
  }
  return contents_.slice(buffer.offset(), buffer.size());
}

ir::Tensor ModelFile::constant(ir::Graph& graph, int number) const {
  const schema::Tensor& stored = tensor(number);
  const ir::Shape dimensions = shape(number);
  Bytes data = data_of(stored);
  if (stored.type() == schema::TensorType::INT4) data = unpack_int4(data);
  if (stored.sparsity() != nullptr)
    data = densify(data, *stored.sparsity(), to_vector(stored.shape()), ir::size_of(dtype(number)));
  const auto size = static_cast<size_t>(*ir::element_count(dimensions).as_int() * ir::size_of(dtype(number)));
  if (data.size() == 0 && size > 0) return {};
  if (data.size() < size) {
    refuse("'{}' holds {} bytes, but its shape {} needs {}", name(number), data.size(),
           ir::to_string(dimensions), size);
  }
  return graph.constant(dtype(number), dimensions, data.slice(0, size));
}

}  // namespace ingot::import::tflite
