#include "support/npz.h"

#include <algorithm>
#include <cstring>

#include "support/archive.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";

struct ElementType {
  std::string_view name;
  std::string_view code;  // a kind, and a size in bytes

  size_t size() const { return code[1] - '0'; }
};

// NumPy saves the types of ml_dtypes as untyped bytes, but for one.
constexpr ElementType kTypes[] = {
    {"bool", "b1"},    {"int8", "i1"},    {"int16", "i2"},    {"int32", "i4"},       {"int64", "i8"},
    {"uint8", "u1"},   {"uint16", "u2"},  {"uint32", "u4"},   {"uint64", "u8"},      {"float16", "f2"},
    {"float32", "f4"}, {"float64", "f8"}, {"bfloat16", "V2"}, {"float8_e5m2", "f1"}, {kUntypedByte, "V1"}};

[[noreturn]] void damaged() { refuse("its header is damaged"); }

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view text_after_key(std::string_view header, std::string_view key) {
  const size_t at = header.find_first_not_of(" :", header.find(':', header.find(key)));
  if (at == std::string_view::npos) damaged();
  return header.substr(at);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (text[0] != '(' || end == std::string_view::npos) damaged();
  std::vector<int64_t> shape;
  for (std::string& word : split(text.substr(1, end - 1), ',')) {
    if (word.ends_with('L')) word.pop_back();  // from Python 2
    shape.push_back(parse_integer(word).value_or(-1));
    if (shape.back() < 0) damaged();
  }
  return shape;
}

Bytes swap_bytes(const Bytes& data, size_t element_size) {
  std::vector<std::byte> result(data.view().begin(), data.view().end());
  for (size_t at = 0; at < result.size(); at += element_size) {
    std::ranges::reverse(std::span(result).subspan(at, element_size));
  }
  return Bytes::own(std::move(result));
}

Bytes from_column_major(const Bytes& data, const std::vector<int64_t>& shape, size_t element_size) {
  std::vector<std::byte> result(data.size());
  for (size_t from = 0; from < data.size() / element_size; ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&result[to * element_size], data.data() + from * element_size, element_size);
  }
  return Bytes::own(std::move(result));
}

Array parse_npy(const Bytes& file) {
  const std::string_view text = as_text(file);
  if (text.size() < 12 || !text.starts_with(kMagic)) refuse("it is not a NumPy array");
  const size_t header_start = text[6] == 1 ? 10 : 12;  // after version 1, the length has four bytes
  uint32_t header_size = 0;
  std::memcpy(&header_size, &text[8], header_start - 8);
  const size_t data_start = header_start + header_size;
  if (data_start > text.size()) refuse("it is truncated");
  const std::string_view header = text.substr(header_start, header_size);

  std::string_view description = text_after_key(header, "descr").substr(1);
  description = description.substr(0, description.find_first_of("'\""));
  const std::string_view code = description.substr(std::min<size_t>(1, description.size()));
  const auto* type = std::ranges::find(kTypes, code, &ElementType::code);
  if (type == std::end(kTypes)) refuse("its type '{}' is not a real number type or bool", description);

  Array array{.dtype = std::string(type->name), .shape = parse_shape(text_after_key(header, "shape"))};
  size_t size = type->size();
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) damaged();
  }
  if (size > text.size() - data_start) refuse("it is truncated");
  array.data = file.slice(data_start, size);
  if (description[0] == '>') array.data = swap_bytes(array.data, type->size());
  if (text_after_key(header, "fortran_order").starts_with("True")) {
    array.data = from_column_major(array.data, array.shape, type->size());
  }
  return array;
}

std::string npy_header(const Array& array) {
  const auto* type = std::ranges::find(kTypes, array.dtype, &ElementType::name);
  if (type == std::end(kTypes) || type->code == "f1")  // which numpy.load would not take
    type = std::ranges::find(kTypes, kUntypedByte, &ElementType::name);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type->size() == 1 ? '|' : '<', type->code, fmt::join(array.shape, ", "),
                                   array.shape.size() == 1 ? "," : "");
  header += std::string(63 - (10 + header.size()) % 64, ' ') + '\n';  // the data starts on a multiple of 64
  const std::string version_and_size = {1, 0, static_cast<char>(header.size()),
                                        static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_size + header;
}

}  // namespace

std::vector<Array> read_arrays(const std::filesystem::path& path) {
  const Bytes file = map_file(path);
  refuse_placeholder(path, file);
  std::string place = path.string();
  try {
    if (as_text(file).starts_with(kMagic)) return {parse_npy(file)};
    std::vector<Array> arrays;
    for (auto& [name, data] : read_zip(file)) {
      if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
      place = fmt::format("'{}' in {}", name, path.string());
      arrays.push_back(parse_npy(data));
      arrays.back().name = name;
    }
    return arrays;
  } catch (const UserError& error) {
    refuse("cannot read {}: {}; save arrays with numpy.savez(file, name=array)", place, error.what());
  }
}

void write_npz(const std::vector<Array>& arrays, OutputFile& file) {
  ArchiveWriter archive(file, ArchiveWriter::Format::Zip);
  for (const Array& array : arrays) {
    archive.add(array.name + std::string(kSuffix), {Bytes::own(npy_header(array)), array.data});
  }
  archive.finish();
}

}  // namespace ingot
