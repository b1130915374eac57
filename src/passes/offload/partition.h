// Gives Contracts to the back ends of a composite target.
#pragma once

#include <string_view>

#include "passes/offload/forms.h"

namespace ingot::passes::offload {

struct Pattern {
  std::string_view name;
  std::optional<Form> (*recognize)(ir::Graph&, const ir::Node&);
  bool (*accepts)(const Form&);
  std::string_view function;
};

struct BackEnd {
  std::string_view name;          ///< in a target
  std::vector<Pattern> patterns;  ///< the first that fits a node takes it
  std::vector<int> activations;   ///< of ingot/offload.h, that its functions apply
};

const BackEnd& find_back_end(std::string_view name);

/// Replaces each float32 Contract that fits a pattern by an Extern, whose kernel is called
/// `<back end>_<pattern>`. It takes the bias and an activation along; a map does the rest of the epilogue.
void partition(ir::Graph& graph, const BackEnd& back_end);

}  // namespace ingot::passes::offload
