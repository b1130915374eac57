#include "runtime/shapes.h"

#include <algorithm>
#include <map>
#include <string>

namespace ingot::runtime {
namespace {

struct Place {
  size_t input = 0;
  int axis = 0;
};

Place first_use(std::string_view name, std::span<const TensorInfo> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const OpenDimension& dimension : inputs[i].open_dimensions) {
      if (dimension.name == name) return {i, dimension.axis};
    }
  }
  throw Error("no input has the dimension '" + std::string(name) + "'");
}

void check_input(size_t index, std::span<const TensorInfo> inputs, std::span<const TensorView> given) {
  using std::to_string;
  const TensorInfo& input = inputs[index];
  const std::span<const int64_t> shape = given[index].shape;
  const auto contradiction = [&](const std::string& why) {
    return Error("input '" + input.name + "' has shape " + shape_text(shape) + ", but the package takes " +
                 input.shape_text() + ": " + why);
  };
  if (shape.size() != input.shape.size()) {
    throw contradiction("its rank must be " + to_string(input.shape.size()));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (input.shape[axis] != kOpen && shape[axis] != input.shape[axis]) {
      throw contradiction("axis " + to_string(axis) + " must be " + to_string(input.shape[axis]));
    }
  }
  for (const OpenDimension& dimension : input.open_dimensions) {
    const int64_t size = shape[dimension.axis];
    const auto must_be = [&](const std::string& what) {
      return contradiction("axis " + to_string(dimension.axis) + " is '" + dimension.name + "', which " +
                           what);
    };
    if (size < dimension.min) throw must_be("must be at least " + to_string(dimension.min));
    if (size > dimension.max) throw must_be("must be at most " + to_string(dimension.max));
    const Place first = first_use(dimension.name, inputs);
    if (const int64_t other = given[first.input].shape[first.axis]; size != other) {
      throw must_be("is " + to_string(other) + " in axis " + to_string(first.axis) + " of input '" +
                    inputs[first.input].name + "'");
    }
  }
}

}  // namespace

std::string TensorInfo::shape_text() const {
  std::string text;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto open = std::ranges::find(open_dimensions, axis, &OpenDimension::axis);
    text += axis == 0 ? "" : ", ";
    text += open == open_dimensions.end() ? std::to_string(shape[axis]) : open->name;
  }
  return "[" + text + "]";
}

bool Manifest::has_open_shapes() const {
  const auto is_open = [](const TensorInfo& tensor) { return !tensor.open_dimensions.empty(); };
  return std::ranges::any_of(inputs, is_open) || std::ranges::any_of(outputs, is_open);
}

std::string shape_text(std::span<const int64_t> shape) {
  return TensorInfo{.shape = {shape.begin(), shape.end()}}.shape_text();
}

void check_count(const char* what, size_t given, size_t expected) {
  if (given == expected) return;
  throw Error("the model has " + std::to_string(expected) + " " + what + ", not " + std::to_string(given));
}

void check_shapes(std::span<const TensorInfo> inputs, std::span<const TensorView> given) {
  for (size_t i = 0; i < inputs.size(); ++i) check_input(i, inputs, given);
}

int64_t size_of_dimension(std::string_view name, std::span<const TensorInfo> inputs,
                          std::span<const TensorView> given) {
  const Place first = first_use(name, inputs);
  return given[first.input].shape[first.axis];
}

CompletedShapes complete_shapes(std::span<const TensorInfo> inputs, const GivenShapes& given) {
  std::map<std::string, int64_t> sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& shape = given[i];
    if (!shape || shape->size() != inputs[i].shape.size()) continue;
    for (const OpenDimension& open : inputs[i].open_dimensions) sizes.emplace(open.name, (*shape)[open.axis]);
  }
  CompletedShapes result;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<int64_t>& shape = result.shapes.emplace_back(given[i].value_or(inputs[i].shape));
    if (given[i]) continue;
    for (const OpenDimension& open : inputs[i].open_dimensions) {
      const auto [size, is_new] = sizes.emplace(open.name, std::clamp<int64_t>(1, open.min, open.max));
      shape[open.axis] = size->second;
      if (!is_new) continue;
      result.guesses +=
          (result.guesses.empty() ? "" : ", ") + open.name + " = " + std::to_string(size->second);
    }
  }
  return result;
}

}  // namespace ingot::runtime
