#include "import/onnx/model_file.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "import/errors.h"
#include "ops/narrow.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::import::onnx {
namespace {

namespace fs = std::filesystem;
using ir::DType;

constexpr int kExternalLocation = 1;

/// Indexed by ONNX's number for the type.
constexpr auto kTypeNames = std::to_array<std::string_view>({"undefined",
                                                             "float32",
                                                             "uint8",
                                                             "int8",
                                                             "uint16",
                                                             "int16",
                                                             "int32",
                                                             "int64",
                                                             "string",
                                                             "bool",
                                                             "float16",
                                                             "float64",
                                                             "uint32",
                                                             "uint64",
                                                             "complex64",
                                                             "complex128",
                                                             "bfloat16",
                                                             "float8_e4m3fn",
                                                             "float8_e4m3fnuz",
                                                             "float8_e5m2",
                                                             "float8_e5m2fnuz",
                                                             "uint4",
                                                             "int4",
                                                             "float4_e2m1fn",
                                                             "float8_e8m0fnu",
                                                             "uint2",
                                                             "int2",
                                                             "float6_e2m3fn",
                                                             "float6_e3m2fn"});

std::string_view text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool is_lfs_pointer(const Bytes& contents) {
  return text_of(contents).starts_with("version https://git-lfs");
}

[[noreturn]] void refuse_unreadable(const Bytes& contents) {
  const std::string_view text = text_of(contents);
  const size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (text.empty()) refuse_with_remedy("the file is empty. Download or export the model again.");
  if (is_lfs_pointer(contents)) {
    refuse_with_remedy("this is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`.");
  }
  if (start != std::string_view::npos && text[start] == '<') {
    refuse_with_remedy("this is a web page, not a model. Download the model by its link to the raw file.");
  }
  if (text.starts_with("PK\x03\x04")) {
    refuse_with_remedy(
        "this is a zip archive or a PyTorch checkpoint. Unpack it, or export the model to ONNX.");
  }
  refuse_with_remedy(
      "this is not an ONNX model, or it is cut short or damaged. Download or export it again.");
}

template <class Field>
Bytes shared(std::shared_ptr<const void> owner, const Field& field) {
  return {std::move(owner), std::as_bytes(std::span(field.data(), field.size()))};
}

/// ONNX stores each narrow element in the low bytes of a wider one.
template <class Field>
Bytes narrowed(const Field& field, size_t size) {
  std::vector<std::byte> bytes(field.size() * size);
  for (int k = 0; k < field.size(); ++k) std::memcpy(&bytes[k * size], &field[k], size);
  return Bytes::own(std::move(bytes));
}

Bytes as_zeros_and_ones(const Bytes& flags) {
  std::vector<uint8_t> bytes;
  for (const std::byte flag : flags.view()) bytes.push_back(flag == std::byte{0} ? 0 : 1);
  return Bytes::own(std::move(bytes));
}

/// Gives each of `count` fields a byte of its own. They are packed from the lowest bit on.
Bytes unpacked(const Bytes& packed, size_t count, size_t bits) {
  std::vector<uint8_t> bytes(count);
  for (size_t k = 0; k < count; ++k) {
    const size_t first = k * bits / 8;
    uint16_t pair = 0;
    std::memcpy(&pair, packed.data() + first, std::min(sizeof pair, packed.size() - first));
    bytes[k] = (pair >> (k * bits % 8)) & ((1 << bits) - 1);
  }
  return Bytes::own(std::move(bytes));
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

DType to_dtype(int64_t code) {
  if (code <= 0 || code >= std::ssize(kTypeNames))
    refuse("there is no element type with the number {}", code);
  for (int dtype = 0; dtype <= static_cast<int>(DType::U2); ++dtype) {
    if (name_of(static_cast<DType>(dtype)) == kTypeNames[code]) return static_cast<DType>(dtype);
  }
  ops::unsupported("the element type {}", kTypeNames[code]);
}

ModelFile::ModelFile(fs::path path, const Bytes& contents) : path_(std::move(path)) {
  if (contents.size() > std::numeric_limits<int>::max()) {
    refuse_with_remedy(
        "an ONNX file cannot be over 2 GB. Export the model with its weights as external data.");
  }
  if (!model_->ParseFromArray(contents.data(), static_cast<int>(contents.size())) || !model_->has_graph() ||
      model_->opset_import().empty()) {
    refuse_unreadable(contents);
  }
}

ir::Tensor ModelFile::constant(ir::Graph& graph, const proto::Tensor& tensor) {
  const DType dtype = to_dtype(tensor.data_type());
  const ir::Shape shape(tensor.dims().begin(), tensor.dims().end());
  ops::require_valid(shape);
  const size_t count = *ir::element_count(shape).as_int();
  const bool is_list = tensor.raw_data().empty() && tensor.data_location() != kExternalLocation;
  const size_t bits = is_list && ops::bit_width(dtype) == 6 ? 8 : ops::bit_width(dtype);
  const size_t size = (count * bits + 7) / 8;
  const Bytes data =
      tensor.data_location() == kExternalLocation ? external_data(tensor, size) : inline_data(tensor, dtype);
  if (data.size() != size) {
    refuse("the tensor '{}' has {} bytes, but {} {} takes {}", tensor.name(), data.size(), name_of(dtype),
           ir::to_string(shape), size);
  }
  if (bits < 8) return graph.constant(dtype, shape, unpacked(data, count, bits));
  return graph.constant(dtype, shape, dtype == DType::Bool ? as_zeros_and_ones(data) : data);
}

Bytes ModelFile::inline_data(const proto::Tensor& tensor, DType dtype) const {
  if (!tensor.raw_data().empty()) return shared(model_, tensor.raw_data());
  switch (dtype) {
    case DType::F32: return shared(model_, tensor.float_data());
    case DType::F64: return shared(model_, tensor.double_data());
    case DType::I32: return shared(model_, tensor.int32_data());
    case DType::I64: return shared(model_, tensor.int64_data());
    case DType::U64: return shared(model_, tensor.uint64_data());
    case DType::U32: return narrowed(tensor.uint64_data(), ir::size_of(dtype));
    default: return narrowed(tensor.int32_data(), ir::size_of(dtype));
  }
}

Bytes ModelFile::external_data(const proto::Tensor& tensor, size_t size) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, size_t fallback) -> size_t {
    if (!entries.contains(key)) return fallback;
    const auto value = parse_integer(entries[key]);
    if (!value || *value < 0) refuse("the {} of the tensor '{}' is '{}'", key, tensor.name(), entries[key]);
    return *value;
  };
  const size_t offset = number("offset", 0);
  const size_t length = number("length", size);
  const Bytes& file = map_external(entries["location"]);
  if (offset + length > file.size()) {
    refuse_with_remedy("the external data file '{}' has {} bytes, but the tensor '{}' needs {}. {}",
                       entries["location"], file.size(), tensor.name(), offset + length,
                       "Copy or download that file again.");
  }
  return file.slice(offset, length);
}

const Bytes& ModelFile::map_external(const std::string& location) {
  if (const auto found = external_files_.find(location); found != external_files_.end()) return found->second;
  const fs::path relative = fs::path(location).lexically_normal();
  const fs::path folder = fs::canonical(fs::absolute(path_).parent_path());
  const auto refuse_outside = [&] {
    refuse_with_remedy("the external data '{}' is not a file inside the model's folder. {}", location,
                       "Save the model again with its data beside it.");
  };
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") refuse_outside();
  std::error_code error;
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    refuse_with_remedy("the external data file '{}' cannot be opened ({}). Put it in the model's folder.",
                       location, error.message());
  }
  // In a download cache, the model and its data are both links into one other folder.
  if (!is_inside(file, folder) && !is_inside(file, fs::canonical(path_).parent_path())) refuse_outside();
  const Bytes contents = map_file(file);
  if (is_lfs_pointer(contents)) {
    refuse_with_remedy("the external data file '{}' is a Git LFS pointer. Fetch it with `git lfs pull`.",
                       location);
  }
  return external_files_[location] = contents;
}

}  // namespace ingot::import::onnx
