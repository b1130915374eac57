#include "import/input_shapes.h"

#include <algorithm>

#include "import/errors.h"
#include "support/text.h"

namespace ingot::import {

Extent Extent::up_to(int64_t bound) {
  Extent extent;
  extent.bound_ = std::min(bound, extent.bound_);
  return extent;
}

std::string to_string(const std::vector<Extent>& shape) {
  std::vector<std::string> words;
  words.reserve(shape.size());
  for (const Extent& extent : shape) {
    words.push_back(
        extent == Extent() ? "?" : fmt::format("{}{}", extent.size() ? "" : "<=", extent.allowed().max));
  }
  return fmt::format("[{}]", fmt::join(words, ", "));
}

size_t position_of_input(const std::string& name, const std::vector<std::string>& inputs) {
  const auto found = std::ranges::find(inputs, name);
  if (found == inputs.end()) {
    refuse_with_remedy("--input-shapes names '{}', which is not an input; {}", name,
                       inputs.empty() ? "the model has none" : suggestion(name, inputs));
  }
  return found - inputs.begin();
}

}  // namespace ingot::import
