#include "import/custom_operators.h"

#include <algorithm>

#include "import/errors.h"
#include "ir/extern.h"
#include "support/c_text.h"
#include "support/text.h"

namespace ingot::import {
namespace {

using ir::DType;
using ir::Tensor;

/// "head(a, b)" or "head[a, b]" as its head and its items. Without the brackets, all of it is the head.
std::pair<std::string, std::vector<std::string>> split_list(const std::string& text, char open, char close) {
  const size_t start = text.find(open);
  if (start == std::string::npos || text.back() != close) return {text, {}};
  return {text.substr(0, start), split(text.substr(start + 1, text.size() - start - 2), ',')};
}

std::optional<int64_t> natural(std::string_view text) {
  const std::optional<int64_t> value = parse_integer(text);
  return value.value_or(-1) >= 0 ? value : std::nullopt;
}

std::optional<int64_t> input_number(std::string_view text) {
  constexpr std::string_view kWord = "input";
  return text.starts_with(kWord) ? natural(text.substr(kWord.size())) : std::nullopt;
}

CustomOperator::Dimension parse_dimension(const std::string& text) {
  const size_t dot = text.find('.');
  const bool refers = dot != std::string::npos;
  const std::optional<int64_t> input = input_number(text.substr(0, dot));
  const std::optional<int64_t> value = natural(refers ? text.substr(dot + 1) : text);
  if (!value || (refers && !input))
    refuse("'{}' is neither a size nor an input's axis, as in input0.1", text);
  return {input, *value};
}

CustomOperator::Output parse_output(const std::string& text) {
  if (const std::optional<int64_t> input = input_number(text)) return {input};
  const auto [type, sizes] = split_list(text, '[', ']');
  for (auto dtype = DType::Bool; dtype < DType::Index;
       dtype = static_cast<DType>(static_cast<int>(dtype) + 1)) {
    if (name_of(dtype) != type || type == text) continue;
    CustomOperator::Output output{.dtype = dtype};
    std::ranges::transform(sizes, std::back_inserter(output.shape), parse_dimension);
    return output;
  }
  refuse("'{}' is neither an input, as in input0, nor a type and a shape, as in float32[1,10]", text);
}

CustomOperator parse_binding(std::string text) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  auto [function, attributes] = split_list(text.substr(0, arrow), '(', ')');
  if (CNames().claim(function) != function || function.starts_with("ingot_") ||
      function.starts_with("tvmgen_"))
    refuse("'{}' is not a name that a C function of yours can have", function);
  CustomOperator bound{std::move(function), std::move(attributes)};
  if (arrow == std::string::npos) return bound;

  std::string outputs = text.substr(arrow + 2);
  for (bool in_shape = false; char& letter : outputs) {
    in_shape = letter == '[' || (in_shape && letter != ']');
    if (letter == ',' && !in_shape) letter = ' ';
  }
  std::ranges::transform(split(outputs, ' '), std::back_inserter(bound.outputs), parse_output);
  return bound;
}

ir::ExternOutput resolve(const CustomOperator::Output& output, const std::vector<Tensor>& inputs) {
  const auto input = [&](int64_t number) {
    if (number >= std::ssize(inputs) || !inputs[number].defined())
      refuse("--custom-op refers to input{}, which it lacks", number);
    return inputs[number];
  };
  if (output.like_input) return {input(*output.like_input).dtype(), input(*output.like_input).shape()};
  ir::Shape shape;
  for (const auto& [number, value] : output.shape) {
    if (number && value >= input(*number).rank())
      refuse("--custom-op refers to axis {} of input{}, which has rank {}", value, *number,
             input(*number).rank());
    shape.push_back(number ? input(*number).shape()[value] : ir::Expr(value));
  }
  return {output.dtype, shape};
}

}  // namespace

std::vector<Tensor> CustomOperator::apply(ir::Graph& graph, const std::vector<Tensor>& inputs,
                                          int output_count, const Declared& declared) const {
  if (!outputs.empty() && std::ssize(outputs) != output_count)
    refuse("it has {} outputs, and --custom-op states {}", output_count, outputs.size());
  std::vector<ir::ExternOutput> results;
  for (int position = 0; position < output_count; ++position) {
    if (!outputs.empty()) {
      results.push_back(resolve(outputs[position], inputs));
    } else if (const auto known = declared(position)) {
      results.push_back({known->first, known->second});
    } else {
      refuse_with_remedy(
          "node '{0}': the model does not give the type and shape of output {1}. State the outputs in "
          "--custom-op, as in 'OPERATOR:{2} -> input0' or 'OPERATOR:{2} -> int32[input0.0,4]'.",
          fmt::join(graph.current_layers, ", "), position, function);
    }
    ops::require_valid(results.back().shape);
  }
  std::vector<ir::ExternInput> arrays;
  arrays.reserve(inputs.size());
  for (const Tensor& input : inputs) arrays.push_back({input, input.defined() ? input.shape() : ir::Shape()});
  const ir::ExternResults called =
      call_checked_extern(graph, "custom_" + function, function, arrays, results);
  ops::check_at_run_time(called.succeeded, fmt::format("the function {} failed", function));
  return called.outputs;
}

CustomOperators parse_custom_operators(const std::vector<std::string>& bindings) {
  CustomOperators all;
  for (const std::string& binding : bindings) {
    const size_t colon = binding.rfind(':');
    if (colon == std::string::npos) refuse("--custom-op takes OPERATOR:FUNCTION, not '{}'", binding);
    try {
      if (!all.emplace(binding.substr(0, colon), parse_binding(binding.substr(colon + 1))).second)
        refuse("that operator is bound already");
    } catch (const UserError& error) {
      refuse("--custom-op '{}': {}", binding, error.what());
    }
  }
  return all;
}

}  // namespace ingot::import
