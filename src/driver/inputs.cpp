#include "driver/inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "driver/elements.h"
#include "support/error.h"
#include "support/npz.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

using runtime::TensorInfo;

long double random_value(const ElementType& type, std::mt19937& generator) {
  const uint32_t bits = generator();
  if (type.is_float) return bits * 0x1p-31 - 1;
  if (type.name == "bool") return bits % 2;
  return type.size == 1 ? bits % 128 : 0;  // wider integers are mostly indices, and 0 is always a valid one
}

void fill(const TensorInfo& tensor, FillMode mode, std::mt19937& generator, std::byte* buffer) {
  const ElementType& type = element_type(tensor.dtype);
  const long double constant = mode == FillMode::Ones ? 1 : 0;
  for (size_t i = 0; i < tensor.bytes / type.size; ++i) {
    type.store(buffer, i, mode == FillMode::Random ? random_value(type, generator) : constant);
  }
}

// Floats may be rounded, but nothing else may change. Narrow integers given for floats are refused: they are
// usually pixels that were not preprocessed.
void convert(const Array& array, const TensorInfo& tensor, const std::string& place, std::byte* buffer) {
  const ElementType& from = element_type(array.dtype);
  const ElementType& to = element_type(tensor.dtype);
  if (from.is_float != to.is_float && from.name != "int64") {
    refuse("{} is {}, but the model takes {}; convert it with .astype(\"{}\")", place, from.name, to.name,
           to.name);
  }
  for (size_t i = 0; i < tensor.bytes / to.size; ++i) {
    const long double value = from.load(array.data.data(), i);
    to.store(buffer, i, value);
    const long double stored = to.load(buffer, i);
    if (from.is_float ? std::isinf(stored) != std::isinf(value) : stored != value) {
      refuse("{} is {} and holds {:.20g}, which the model's type, {}, cannot; keep to that type's range",
             place, from.name, value, to.name);
    }
  }
}

// Gives a lone array its name, and checks the others'.
void match_names(std::vector<Array>& arrays, const std::vector<TensorInfo>& tensors,
                 const std::string& file) {
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &TensorInfo::name);
  for (Array& array : arrays) {
    if (array.name.empty() && names.size() != 1) {
      refuse("{} is one unnamed array, but the model has {} inputs ({}); name them with numpy.savez", file,
             names.size(), fmt::join(names, ", "));
    }
    if (array.name.empty()) array.name = names[0];
    if (std::ranges::count(names, array.name) == 0) {
      refuse("{} has an array '{}', but the model has no input of that name; {}", file, array.name,
             suggestion(array.name, names));
    }
  }
}

void copy(const Array& array, const TensorInfo& tensor, const std::string& file, std::byte* buffer,
          Progress& progress) {
  const std::string place = fmt::format("'{}' in {}", array.name, file);
  if (array.shape != tensor.shape) {
    refuse("{} has shape [{}], but the package takes [{}]; reshape it, or compile with --input-shapes", place,
           fmt::join(array.shape, ", "), fmt::join(tensor.shape, ", "));
  }
  if (array.dtype == tensor.dtype) {
    std::ranges::copy(array.data.view(), buffer);
    return;
  }
  convert(array, tensor, place, buffer);
  progress.notice(fmt::format("converted {} from {} to {}", place, array.dtype, tensor.dtype));
}

}  // namespace

std::vector<runtime::Mapping> prepare_inputs(const std::vector<TensorInfo>& tensors,
                                             const std::filesystem::path& file, FillMode fill_mode,
                                             Progress& progress) {
  std::vector<Array> arrays;
  if (!file.empty()) arrays = read_arrays(file);
  match_names(arrays, tensors, file);

  std::mt19937 generator;  // with its default seed, so that runs repeat
  std::vector<runtime::Mapping> buffers;
  for (const TensorInfo& tensor : tensors) {
    std::byte* buffer = buffers.emplace_back(runtime::Mapping::of_zeros(tensor.bytes)).data();
    if (const auto array = std::ranges::find(arrays, tensor.name, &Array::name); array != arrays.end()) {
      copy(*array, tensor, file, buffer, progress);
      continue;
    }
    fill(tensor, fill_mode, generator, buffer);
    if (!file.empty()) {
      progress.notice(fmt::format("{} has no '{}', so --fill-mode fills it", file.string(), tensor.name));
    }
  }
  return buffers;
}

}  // namespace ingot::driver
