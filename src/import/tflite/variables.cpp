#include "import/tflite/variables.h"

#include <algorithm>
#include <utility>

#include "ir/evaluate.h"
#include "ops/common.h"

namespace ingot::import::tflite {

using ir::Tensor;

Variables::Key Variables::key_of(const ModelFile& file, int number) {
  return {fmt::format("tensor {} of subgraph {}", number, file.subgraph_number()), file.name(number)};
}

Tensor Variables::handle(const Key& key) {
  const Tensor added = graph_.from_elements(ir::DType::I32, {}, {0});
  handles_[added.id()] = key;
  return added;
}

const Variables::Key& Variables::key_of(const Tensor& handle) const {
  if (!is_handle(handle)) ops::unsupported("a variable that is chosen at run time");
  return handles_.at(handle.id());
}

Variables::Variable& Variables::find(const Key& key, const ModelFile& file, int number,
                                     const ir::Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 28;
  is_in_use_ = true;
  if (const auto found = variables_.find(key); found != variables_.end()) return found->second;
  if (ops::fixed(ir::element_count(shape), "the size of a variable") > kMostElements)
    ops::unsupported("a variable of over {} elements", kMostElements);
  const std::optional<ir::Quantization> quantization = file.quantization(number);
  ir::Expr zero = ir::int_const(file.dtype(number), quantization ? quantization->zero_points.front() : 0);
  const Tensor zeros = graph_.compute(shape, [&](const ir::Indices&) { return zero; });
  const Tensor state = graph_.add({.kind = ir::NodeKind::State,
                                   .dtype = zero.dtype(),
                                   .shape = shape,
                                   .name = key.second.empty() ? file.name(number) : key.second,
                                   .data = ir::evaluate_node(graph_, zeros.node())});
  return variables_[key] = {state, state};
}

Tensor Variables::read(const Key& key, const ModelFile& file, int number) {
  return find(key, file, number, file.shape(number)).current;
}

void Variables::assign(const Key& key, const Tensor& value, const ModelFile& file, int number) {
  Variable& variable = find(key, file, number, value.shape());
  if (value.dtype() != variable.state.dtype() || value.shape() != variable.state.shape()) {
    ops::unsupported("changing the variable '{}' from {}{} to {}{}", variable.state.node().name,
                     name_of(variable.state.dtype()), ir::to_string(variable.state.shape()),
                     name_of(value.dtype()), ir::to_string(value.shape()));
  }
  variable.current = value;
  ++variable.assignments;
}

void Variables::initialize(int subgraph, const std::function<void()>& initializer) {
  if (!initializers_.insert(subgraph).second) return;
  if (is_in_use_) ops::unsupported("initialising variables after their first use");
  initializer();
  std::vector<ir::TensorId> values;
  values.reserve(variables_.size());
  for (const auto& [key, variable] : variables_) values.push_back(variable.current.id());
  const std::vector<Bytes> data = ir::evaluate(graph_, values);
  for (size_t k = 0; auto& [key, variable] : variables_) {
    variable.state.node().data = data[k++];
    variable.current = variable.state;
  }
  is_in_use_ = false;
}

Variables::Tensors Variables::Carried::after(Tensors others) const {
  for (const Key& key : keys_) others.push_back(owner_.variables_.at(key).current);
  return others;
}

Variables::Tensors Variables::Carried::take(Tensors all) const {
  const size_t others = all.size() - keys_.size();
  for (size_t k = others; const Key& key : keys_) owner_.variables_.at(key).current = all.at(k++);
  all.resize(others);
  return all;
}

Variables::Tensors Variables::carry(const std::function<Tensors(const Carried&)>& build) {
  const std::map<Key, Variable> before = variables_;
  const auto earlier = [&](const Key& key) {
    const Tensor& state = variables_.at(key).state;
    return before.contains(key) ? before.at(key) : Variable{state, state};
  };
  for (Carried carried(*this);;) {
    const size_t count = carried.keys_.size();
    Tensors results = build(carried);
    for (const auto& [key, variable] : variables_) {
      if (variable.assignments != earlier(key).assignments) carried.keys_.insert(key);
    }
    if (carried.keys_.size() == count) return results;
    for (auto& [key, variable] : variables_) variable = earlier(key);
  }
}

void Variables::finish() {
  for (const auto& [key, variable] : variables_) {
    const auto& [state, current, assignments] = variable;
    if (current.id() == state.id()) {
      state.node().kind = ir::NodeKind::Constant;
    } else {
      graph_.updates.push_back({state.id(), current.id()});
    }
  }
  // In the model's order, which is the one that needs the least memory.
  std::ranges::sort(graph_.updates, {}, &ir::StateUpdate::next);
}

}  // namespace ingot::import::tflite
