#include "runtime/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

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

[[noreturn]] void damaged() { throw Error("its header is damaged"); }

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view text_after_key(std::string_view header, std::string_view key) {
  const size_t at = header.find_first_not_of(" :", header.find(':', header.find(key)));
  if (at == std::string_view::npos) damaged();
  return header.substr(at);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (text[0] != '(') damaged();
  std::vector<int64_t> shape;
  for (size_t at = 1;;) {
    at = text.find_first_not_of(" ,L", at);  // Python 2 wrote 3L
    if (at == std::string_view::npos) damaged();
    if (text[at] == ')') return shape;
    int64_t& size = shape.emplace_back(-1);
    at = std::from_chars(&text[at], text.data() + text.size(), size).ptr - text.data();
    if (size < 0) damaged();
  }
}

}  // namespace

void Npy::copy_to(std::byte* destination) const {
  if (is_plain()) {
    std::ranges::copy(stored, destination);
    return;
  }
  for (size_t from = 0; from < stored.size() / element_size; ++from) {
    size_t transposed = 0;
    size_t rest = from;
    for (const int64_t extent : shape) {
      transposed = transposed * extent + rest % extent;
      rest /= extent;
    }
    std::byte* element = destination + (is_column_major ? transposed : from) * element_size;
    std::memcpy(element, &stored[from * element_size], element_size);
    if (is_big_endian) std::reverse(element, element + element_size);
  }
}

Npy parse_npy(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.size() < 12 || !text.starts_with(kNpyMagic)) throw Error("it is not a NumPy array");
  const size_t header_start = text[6] == 1 ? 10 : 12;  // after version 1, the length has four bytes
  uint32_t header_size = 0;
  std::memcpy(&header_size, &text[8], header_start - 8);
  const size_t data_start = header_start + header_size;
  if (data_start > text.size()) throw Error("it is truncated");
  const std::string_view header = text.substr(header_start, header_size);

  std::string_view description = text_after_key(header, "descr").substr(1);
  description = description.substr(0, description.find_first_of("'\""));
  const std::string_view code = description.substr(std::min<size_t>(1, description.size()));
  const auto* type = std::ranges::find(kTypes, code, &ElementType::code);
  if (type == std::end(kTypes)) {
    throw Error("its type '" + std::string(description) + "' is not a real number type or bool");
  }

  Npy array{.dtype = std::string(type->name),
            .shape = parse_shape(text_after_key(header, "shape")),
            .element_size = type->size(),
            .is_big_endian = description[0] == '>',
            .is_column_major = text_after_key(header, "fortran_order").starts_with("True")};
  size_t size = type->size();
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) damaged();
  }
  if (size > text.size() - data_start) throw Error("it is truncated");
  array.stored = file.subspan(data_start, size);
  return array;
}

std::string_view stored_type(std::string_view dtype) {
  const auto* type = std::ranges::find(kTypes, dtype, &ElementType::name);
  return type == std::end(kTypes) || type->code == "f1" ? kUntypedByte
                                                        : dtype;  // numpy.load does not take f1
}

std::string npy_header(std::string_view dtype, std::span<const int64_t> shape) {
  const auto* type = std::ranges::find(kTypes, stored_type(dtype), &ElementType::name);
  std::string header = type->size() == 1 ? "{'descr': '|" : "{'descr': '<";
  header.append(type->code).append("', 'fortran_order': False, 'shape': (");
  for (const int64_t size : shape) header += std::to_string(size) + ",";
  header += "), }";
  header += std::string(63 - (10 + header.size()) % 64, ' ') + '\n';  // the data starts on a multiple of 64
  const std::string version_and_size = {1, 0, static_cast<char>(header.size()),
                                        static_cast<char>(header.size() >> 8)};
  return std::string(kNpyMagic) + version_and_size + header;
}

}  // namespace ingot::runtime
