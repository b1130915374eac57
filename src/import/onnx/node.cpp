#include "import/onnx/node.h"

#include <algorithm>

#include "import/onnx/model_file.h"
#include "ops/elementwise.h"
#include "ops/facts.h"
#include "ops/lists.h"

namespace ingot::import::onnx {
namespace {

int64_t within_limits(int64_t value, const std::string& name) {
  if (value > ops::kMaxDimension || value < -ops::kMaxDimension) {
    refuse("the value {} of the attribute '{}' is out of range", value, name);
  }
  return value;
}

void require_short(const Tensor& list, int position) {
  if (ir::element_count(list.shape()).bounds().min > ops::kMaxKnownElements)
    refuse("input {} has shape {}, but must be a short list", position, ir::to_string(list.shape()));
}

}  // namespace

Node::Node(Context& context, int opset, std::vector<Tensor> inputs, int output_count, Attributes attributes,
           SubgraphImporter import_subgraph)
    : context_(context),
      opset_(opset),
      inputs_(std::move(inputs)),
      output_count_(output_count),
      attributes_(std::move(attributes)),
      import_subgraph_(std::move(import_subgraph)) {}

void Node::replace_input(int position, const Tensor& x) {
  inputs_.resize(std::max(input_count(), position + 1));
  inputs_[position] = x;
}

Tensor Node::value(int position) {
  if (!has_input(position)) refuse("input {} is missing", position);
  used_inputs_.insert(position);
  return inputs_[position];
}

const Sequence& Node::sequence(int position) {
  const Sequence* found = containers().sequence_in(value(position));
  if (found == nullptr) refuse("input {} must be a sequence", position);
  return *found;
}

Tensor Node::input(int position) {
  const Tensor x = value(position);
  if (!containers().is_tensor(x))
    refuse("input {} is a sequence or an optional, but must be a tensor", position);
  return x;
}

Tensor Node::operand(int position) {
  const Tensor original = input(position);
  const Tensor wide = ops::widened(original);
  if (position == 0 && wide.dtype() != original.dtype()) float_output_ = original.dtype();
  return wide;
}

Tensor Node::number(int position) {
  if (input(position).dtype() == DType::Bool) refuse("input {} is bool, but must be a number", position);
  return operand(position);
}

Tensor Node::real(int position) {
  const Tensor x = operand(position);
  if (!is_float(x.dtype()))
    ops::unsupported("input {} as {}, and not a float,", position, name_of(input(position).dtype()));
  return x;
}

Tensor Node::whole(int position) {
  const Tensor x = input(position);
  if (!is_integer(x.dtype())) refuse("input {} is {}, but must hold integers", position, name_of(x.dtype()));
  return x;
}

Tensor Node::boolean(int position) {
  const Tensor x = input(position);
  if (x.dtype() != DType::Bool) refuse("input {} is {}, but must be bool", position, name_of(x.dtype()));
  return x;
}

std::vector<Tensor> Node::all(Tensor (Node::*accessor)(int)) {
  std::vector<Tensor> tensors = {(this->*accessor)(0)};
  for (int position = 1; position < input_count(); ++position) tensors.push_back((this->*accessor)(position));
  return tensors;
}

Expr Node::scalar(int position) {
  const Tensor x = input(position);
  if (!ir::element_count(x.shape()).is(1)) {
    refuse("input {} has shape {}, but must be a scalar", position, ir::to_string(x.shape()));
  }
  inspected_inputs_.insert(position);
  const auto& value = known().of(x.id());
  return value && value->front().is_const() ? ir::cast(x.dtype(), value->front()) : x(Indices(x.rank(), 0));
}

void Node::refuse_run_time_value(int position) {
  inspected_inputs_ = {position};  // the others may stay unknown
  ops::unsupported(
      "taking input {} from run-time data (if it follows from shapes, --input-shapes can fix it)", position);
}

const std::vector<Expr>& Node::elements(int position) {
  require_short(input(position), position);
  inspected_inputs_.insert(position);
  const auto& values = known().of(input(position).id());
  if (!values) refuse_run_time_value(position);
  return *values;
}

Expr Node::traced_scalar(int position) {
  scalar(position);
  return ops::given_facts(graph(), ops::traced_element(input(position), 0, known()));
}

Shape Node::dimensions(int position, ir::Interval allowed, ops::Outside outside) {
  const Tensor list = whole(position);
  ops::fixed(ir::element_count(list.shape()), fmt::format("the length of input {}", position));
  require_short(list, position);
  inspected_inputs_.insert(position);
  return ops::sizes_in(list, known(), allowed, outside);
}

Integers Node::known_integers(int position) {
  whole(position);
  const auto values = ir::static_shape(elements(position));
  if (!values) refuse_run_time_value(position);
  return *values;
}

std::vector<float> Node::known_reals(int position) {
  std::vector<float> values;
  for (const Expr& element : elements(position)) {
    const auto value = ir::cast(DType::F32, element).as_float();
    if (!value) refuse_run_time_value(position);
    values.push_back(static_cast<float>(*value));
  }
  return values;
}

std::optional<Integers> Node::moved_list(const std::string& name, int opset, int position) {
  if (opset_ < opset && has(name)) return wide_integers(name);
  if (opset_ >= opset && has_input(position)) return known_integers(position);
  return std::nullopt;
}

const proto::Attribute& Node::attribute(const std::string& name, AttributeType type) {
  if (!has(name)) refuse("the attribute '{}' is missing", name);
  used_attributes_.insert(name);
  const proto::Attribute& found = *attributes_.at(name);
  if (found.type() != static_cast<int>(type)) refuse("the attribute '{}' has the wrong type", name);
  return found;
}

int64_t Node::wide_integer(const std::string& name) { return attribute(name, AttributeType::Int).i(); }

Integers Node::wide_integers(const std::string& name) {
  const auto& values = attribute(name, AttributeType::Ints).ints();
  return {values.begin(), values.end()};
}

int64_t Node::integer(const std::string& name, std::optional<int64_t> fallback) {
  return fallback && !has(name) ? *fallback : within_limits(wide_integer(name), name);
}

Integers Node::integers(const std::string& name, std::optional<Integers> fallback) {
  if (fallback && !has(name)) return *std::move(fallback);
  Integers values = wide_integers(name);
  for (const int64_t value : values) within_limits(value, name);
  return values;
}

bool Node::flag(const std::string& name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) refuse("the attribute '{}' is {}, but must be 0 or 1", name, value);
  return value == 1;
}

double Node::real_attribute(const std::string& name, std::optional<double> fallback) {
  return fallback && !has(name) ? *fallback : attribute(name, AttributeType::Float).f();
}

std::vector<float> Node::reals(const std::string& name) {
  const auto& values = attribute(name, AttributeType::Floats).floats();
  return {values.begin(), values.end()};
}

std::string Node::text(const std::string& name, std::optional<std::string> fallback) {
  return fallback && !has(name) ? *std::move(fallback) : attribute(name, AttributeType::String).s();
}

DType Node::dtype(const std::string& name) { return to_dtype(integer(name)); }

Tensor Node::tensor(const std::string& name) {
  return context_.file.constant(graph(), attribute(name, AttributeType::Tensor).t());
}

std::vector<std::string> Node::texts(const std::string& name) {
  const auto& values = attribute(name, AttributeType::Strings).strings();
  return {values.begin(), values.end()};
}

const proto::Graph& Node::body(const std::string& name) { return attribute(name, AttributeType::Graph).g(); }

Outputs Node::call(const proto::Graph& body, const std::vector<Tensor>& inputs) {
  Outputs outputs = call_for_values(body, inputs);
  for (const Tensor& output : outputs) {
    if (!containers().is_tensor(output))
      refuse("its body gives a sequence or an optional, but must give tensors");
  }
  return outputs;
}

Outputs Node::finish(Outputs outputs) const {
  for (const auto& [name, value] : attributes_) {
    if (!used_attributes_.contains(name)) ops::unsupported("the attribute '{}' at opset {}", name, opset_);
  }
  for (int position = 0; position < input_count(); ++position) {
    if (has_input(position) && !used_inputs_.contains(position)) {
      ops::unsupported("input {} at opset {}", position, opset_);
    }
  }
  for (Tensor& output : outputs) {
    ops::require_valid(output.shape());
    if (output.dtype() == DType::F32) output = ops::cast(float_output_, output);
  }
  return outputs;
}

void Node::note_unknowns() const {
  for (int position = 0; position < input_count(); ++position) {
    if (!has_input(position)) continue;
    const Tensor& x = inputs_[position];
    if (inspected_inputs_.contains(position)) {
      const auto& values = known().of(x.id());
      if (!values || !std::ranges::all_of(*values, &Expr::is_const)) context_.unknowns.push_back(x.id());
    }
    if (!ir::static_shape(x.shape()))
      context_.unknowns.push_back(graph().from_elements(DType::I64, {x.rank()}, x.shape()).id());
  }
}

}  // namespace ingot::import::onnx
