#include "driver/inputs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "driver/elements.h"
#include "runtime/shapes.h"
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

void fill(const TensorInfo& tensor, FillMode mode, std::mt19937& generator, std::span<std::byte> buffer) {
  const ElementType& type = element_type(tensor.dtype);
  const long double constant = mode == FillMode::Ones ? 1 : 0;
  for (size_t i = 0; i < buffer.size() / type.size; ++i) {
    type.store(buffer.data(), i, mode == FillMode::Random ? random_value(type, generator) : constant);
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
  for (size_t i = 0; i < array.data.size() / from.size; ++i) {
    const long double value = from.load(array.data.data(), i);
    to.store(buffer, i, value);
    const long double stored = to.load(buffer, i);
    if (from.is_float ? std::isfinite(stored) != std::isfinite(value) : stored != value) {
      refuse("{} is {} and holds {:.20g}, which the model's type, {}, cannot; keep to that type's range",
             place, from.name, value, to.name);
    }
  }
}

// Gives a lone array its name, and checks the others'.
void match_names(std::vector<Array>& arrays, const std::vector<std::string>& names, const std::string& file) {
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
  if (array.dtype == kUntypedByte && !element_type(tensor.dtype).is_narrow)
    refuse("{} holds untyped bytes, but the model takes {}; convert it with .astype", place, tensor.dtype);
  if (array.dtype == tensor.dtype || array.dtype == kUntypedByte) {
    std::ranges::copy(array.data.view(), buffer);
    return;
  }
  convert(array, tensor, place, buffer);
  progress.notice(fmt::format("converted {} from {} to {}", place, array.dtype, tensor.dtype));
}

}  // namespace

std::vector<Input> prepare_inputs(const std::vector<TensorInfo>& tensors, const std::filesystem::path& file,
                                  FillMode fill_mode, Progress& progress, const import::InputShapes& shapes) {
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &TensorInfo::name);
  std::vector<Array> arrays;
  if (!file.empty()) arrays = read_arrays(file);
  match_names(arrays, names, file);

  runtime::GivenShapes given(tensors.size());
  for (const auto& [name, extents] : shapes) {
    std::vector<int64_t>& shape = given[import::position_of_input(name, names)].emplace();
    for (const import::Extent& extent : extents) {
      const std::optional<int64_t> size = extent.size();
      if (!size) refuse("--input-shapes leaves a dimension of '{}' open; a run needs every size", name);
      shape.push_back(*size);
    }
  }
  for (const Array& array : arrays) {
    auto& shape = given[import::position_of_input(array.name, names)];
    if (shape && *shape != array.shape) {
      refuse("'{}' in {} has shape [{}], which is not what --input-shapes says; leave it out of that flag",
             array.name, file.string(), fmt::join(array.shape, ", "));
    }
    shape = array.shape;
  }
  const auto [completed, guesses] = runtime::complete_shapes(tensors, given);
  if (!guesses.empty()) {
    progress.notice(fmt::format("running with {}; --inputs or --input-shapes gives other sizes", guesses));
  }
  std::vector<Input> inputs(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) inputs[i].shape = completed[i];
  try {
    runtime::check_shapes(tensors, views_of(inputs));
  } catch (const runtime::Error& error) {
    refuse("{}: {}; change the input, or compile for its shape with --input-shapes",
           file.empty() ? "--input-shapes" : file.string(), error.what());
  }

  std::mt19937 generator;  // with its default seed, so that runs repeat
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorInfo& tensor = tensors[i];
    Input& input = inputs[i];
    input.buffer = runtime::Mapping::of_zeros(byte_count(tensor.dtype, input.shape));
    if (const auto array = std::ranges::find(arrays, tensor.name, &Array::name); array != arrays.end()) {
      copy(*array, tensor, file, input.data(), progress);
      continue;
    }
    fill(tensor, fill_mode, generator, input.view());
    if (!file.empty()) {
      progress.notice(fmt::format("{} has no '{}', so --fill-mode fills it", file.string(), tensor.name));
    }
  }
  return inputs;
}

std::vector<runtime::TensorView> views_of(const std::vector<Input>& inputs) {
  std::vector<runtime::TensorView> views;
  views.reserve(inputs.size());
  for (const Input& input : inputs) views.push_back({input.data(), input.shape});
  return views;
}

size_t byte_count(std::string_view dtype, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(element_type(dtype).size);
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) {
      refuse("a tensor of shape [{}] is too large for any memory", fmt::join(shape, ", "));
    }
  }
  return bytes;
}

}  // namespace ingot::driver
