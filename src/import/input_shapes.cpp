#include "import/input_shapes.h"

#include <algorithm>

#include "import/errors.h"
#include "support/text.h"

namespace ingot::import {

size_t position_of_input(const std::string& name, const std::vector<std::string>& inputs) {
  const auto found = std::ranges::find(inputs, name);
  if (found == inputs.end()) {
    refuse_with_remedy("--input-shapes names '{}', which is not an input; {}", name,
                       inputs.empty() ? "the model has none" : suggestion(name, inputs));
  }
  return found - inputs.begin();
}

}  // namespace ingot::import
