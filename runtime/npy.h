// NumPy's file of one array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::runtime {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::string_view kNpySuffix = ".npy";
/// The type that a file gives to any array of 8-, 6- or 4-bit floats, or of 4- or 2-bit integers.
constexpr std::string_view kUntypedByte = "void8";

struct Npy {
  std::string dtype;  ///< NumPy's name, such as "float32"
  std::vector<int64_t> shape;
  std::span<const std::byte> stored;  ///< the elements, within the file
  size_t element_size = 0;
  bool is_big_endian = false;
  bool is_column_major = false;

  /// Whether the stored elements are row-major and little-endian.
  bool is_plain() const { return !is_big_endian && !is_column_major; }
  /// Copies them in that form.
  void copy_to(std::byte* destination) const;
};

/// Throws Error, which calls the file "it".
Npy parse_npy(std::span<const std::byte> file);

/// The type that a file has for such elements.
std::string_view stored_type(std::string_view dtype);

/// What comes before the elements.
std::string npy_header(std::string_view dtype, std::span<const int64_t> shape);

}  // namespace ingot::runtime
