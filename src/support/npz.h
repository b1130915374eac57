// NumPy's array files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/npy.h"
#include "support/files.h"

namespace ingot {

using runtime::kUntypedByte;

struct Array {
  std::string name;   ///< empty for a lone .npy file
  std::string dtype;  ///< NumPy's name, such as "float32"
  std::vector<int64_t> shape;
  Bytes data;  ///< row-major and little-endian, however it was saved
};

/// Reads an .npz or .npy file, whatever its suffix. Throws UserError, naming the file and the array.
std::vector<Array> read_arrays(const std::filesystem::path& path);

void write_npz(const std::vector<Array>& arrays, OutputFile& file);

}  // namespace ingot
