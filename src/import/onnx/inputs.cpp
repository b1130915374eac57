#include "import/onnx/inputs.h"

#include <set>

#include "import/errors.h"
#include "import/onnx/model_file.h"
#include "ops/common.h"

namespace ingot::import::onnx {
namespace {

using Dimension = proto::Value::Dimension;
/// The sizes that each symbol may have.
using NamedSizes = std::map<std::string, ir::Interval>;

/// Exporters spell an unknown size in several ways, none of which says that two sizes are equal.
bool is_fixed(const Dimension& dimension) { return dimension.has_dim_value() && dimension.dim_value() != -1; }

const auto& dimensions_of(const proto::Value& input) { return input.type().tensor_type().shape().dim(); }

std::string declared_shape(const proto::Value& input) {
  std::vector<std::string> sizes;
  for (const Dimension& dimension : dimensions_of(input)) {
    const std::string open = is_named(dimension) ? dimension.dim_param() : "?";
    sizes.push_back(is_fixed(dimension) ? std::to_string(dimension.dim_value()) : open);
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

void pin(const proto::Value& input, const std::vector<Extent>& extents, NamedSizes& named) {
  if (!input.type().tensor_type().has_shape()) return;
  const auto refuse_shape = [&](const std::string& reason) {
    refuse_with_remedy(
        "--input-shapes gives '{}' the shape {}, but the model has {}{}. Give a shape that fits.",
        input.name(), to_string(extents), declared_shape(input), reason);
  };
  if (dimensions_of(input).size() != std::ssize(extents)) refuse_shape("");
  for (size_t axis = 0; const Dimension& dimension : dimensions_of(input)) {
    const ir::Interval allowed = extents[axis++].allowed();
    if (is_fixed(dimension) && !allowed.contains({dimension.dim_value(), dimension.dim_value()}))
      refuse_shape("");
    if (!is_named(dimension)) continue;
    ir::Interval& earlier = named.try_emplace(dimension.dim_param(), allowed).first->second;
    if (allowed.min > earlier.max || allowed.max < earlier.min) {
      refuse_shape(fmt::format(", and {} is already {}{}", dimension.dim_param(),
                               earlier.min < earlier.max ? "at most " : "", earlier.max));
    }
    earlier = {std::max(earlier.min, allowed.min), std::min(earlier.max, allowed.max)};
  }
}

ir::Shape shape_of(const proto::Value& input, const InputShapes& pinned, NamedSizes& named) {
  const bool is_declared = input.type().tensor_type().has_shape();
  if (!is_declared && !pinned.contains(input.name())) {
    refuse_with_remedy("the model gives no shape for the input '{}'. Give one with --input-shapes.",
                       input.name());
  }
  ir::Shape shape;
  for (const Extent& extent : pinned.contains(input.name())
                                  ? pinned.at(input.name())
                                  : std::vector<Extent>(dimensions_of(input).size())) {
    const Dimension& dimension =
        is_declared ? dimensions_of(input)[static_cast<int>(shape.size())] : Dimension::default_instance();
    if (is_fixed(dimension)) {
      shape.emplace_back(dimension.dim_value());
    } else if (is_named(dimension)) {
      shape.push_back(ir::symbol(dimension.dim_param(), named.at(dimension.dim_param())));
    } else {
      std::string name = fmt::format("{}_dim{}", input.name(), shape.size());
      while (!named.emplace(name, extent.allowed()).second) name += '_';
      shape.push_back(extent.dimension(name));
    }
  }
  return shape;
}

}  // namespace

bool is_named(const Dimension& dimension) {
  const std::string& name = dimension.dim_param();
  return !is_fixed(dimension) && !name.empty() && name != "?" && name != "None" && name != "-1";
}

void import_inputs(const proto::Graph& model, const InputShapes& pinned, ir::Graph& graph) {
  std::set<std::string_view> initializers;
  for (const proto::Tensor& tensor : model.initializer()) initializers.insert(tensor.name());
  std::vector<const proto::Value*> inputs;
  std::vector<std::string> names;
  for (const proto::Value& input : model.input()) {
    if (initializers.contains(input.name())) continue;
    if (!input.type().has_tensor_type())
      ops::unsupported("the input '{}', which is not a tensor,", input.name());
    inputs.push_back(&input);
    names.push_back(input.name());
  }

  NamedSizes named;
  for (const auto& [name, sizes] : pinned) pin(*inputs[position_of_input(name, names)], sizes, named);
  for (const proto::Value* input : inputs) {
    for (const Dimension& dimension : dimensions_of(*input)) {
      if (is_named(dimension)) named.try_emplace(dimension.dim_param(), Extent().allowed());
    }
  }
  for (const proto::Value* input : inputs) {
    const std::string& name = input->name();
    const ir::Shape shape = shape_of(*input, pinned, named);
    explain_errors(fmt::format("input '{}'", name), [&] {
      ops::require_valid(shape);
      graph.input(name, to_dtype(input->type().tensor_type().elem_type()), shape);
    });
  }
}

}  // namespace ingot::import::onnx
