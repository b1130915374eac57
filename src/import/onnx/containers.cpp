#include "import/onnx/containers.h"

#include <algorithm>

#include "ops/facts.h"
#include "ops/movement.h"

namespace ingot::import::onnx {
namespace {

using ir::Tensor;

/// Joins stacks whose slices are known to have one shape.
Tensor join_stacks(Tensors stacks) {
  const ir::Shape first = ops::tail(stacks.front().shape(), 1);
  for (Tensor& stack : stacks) {
    stack = ops::spelled_like(stack, stacks.front());
    if (const ir::Shape other = ops::tail(stack.shape(), 1); other != first) {
      ops::unsupported("a sequence with the shapes {} and {}, whose length or index only the run can tell,",
                       ir::to_string(first), ir::to_string(other));
    }
  }
  return ops::concat(stacks, 0);
}

}  // namespace

Sequence Sequence::of_slices(const Tensor& stack) {
  Sequence sequence;
  sequence.stack_ = stack;
  return sequence;
}

Tensors Sequence::elements() const {
  if (!is_stacked()) return elements_;
  const int64_t count = ops::fixed(length(), "the length of a sequence");
  if (count > ops::kMaxKnownElements) ops::unsupported("taking apart a sequence of {} tensors", count);
  Tensors slices;
  for (int64_t k = 0; k < count; ++k) slices.push_back(ops::slice_at(stack_, 0, k));
  return slices;
}

Tensor Sequence::stack() const {
  if (is_stacked()) return stack_;
  if (elements_.empty()) refuse("the sequence is empty");
  Tensors stacks;
  for (const Tensor& element : elements_) stacks.push_back(ops::unsqueeze(element, {0}));
  return join_stacks(stacks);
}

std::optional<ir::Shape> Sequence::common_shape() const {
  if (is_stacked()) return ops::tail(stack_.shape(), 1);
  if (elements_.empty() ||
      std::ranges::adjacent_find(elements_, std::not_equal_to(), &Tensor::shape) != elements_.end())
    return std::nullopt;
  return elements_.front().shape();
}

Sequence Sequence::followed_by(const Sequence& rest) const {
  if (length().is(0)) return rest;
  // A long stack is dear to take apart.
  const bool stays_stacked = (is_stacked() || rest.is_stacked()) && common_shape() == rest.common_shape();
  if (stays_stacked || !length().is_const() || !rest.length().is_const())
    return of_slices(join_stacks({stack(), rest.stack()}));
  Tensors all = elements();
  for (const Tensor& element : rest.elements()) all.push_back(element);
  return Sequence(std::move(all));
}

Tensor Containers::add(const ir::Expr& length, std::optional<Sequence> contents) {
  const Tensor value = graph_.compute({length}, [](const ir::Indices&) { return ir::bool_const(false); });
  contents_.emplace(value.id(), std::move(contents));
  return value;
}

Tensor Containers::stand_in(const Sequence& sequence) { return add(sequence.length(), sequence); }

Tensor Containers::empty_optional() { return add(0, std::nullopt); }

const Sequence* Containers::sequence_in(const Tensor& value) const {
  const auto found = contents_.find(value.id());
  return found != contents_.end() && found->second ? &*found->second : nullptr;
}

Tensors Containers::flatten(const Tensors& values) const {
  Tensors tensors;
  for (const Tensor& value : values) {
    if (is_tensor(value)) {
      tensors.push_back(value);
    } else if (const Sequence* sequence = sequence_in(value)) {
      const Tensors parts = sequence->length().is_const() ? sequence->elements() : Tensors{sequence->stack()};
      tensors.insert(tensors.end(), parts.begin(), parts.end());
    }
  }
  return tensors;
}

Tensors Containers::rebuild(const Tensors& models, std::span<const Tensor> tensors) {
  const auto take = [&](size_t count) {
    INGOT_CHECK(count <= tensors.size());
    const std::span<const Tensor> taken = tensors.first(count);
    tensors = tensors.subspan(count);
    return Tensors(taken.begin(), taken.end());
  };
  Tensors values = models;
  for (Tensor& value : values) {
    if (is_tensor(value)) {
      value = take(1).front();
    } else if (const Sequence* sequence = sequence_in(value)) {
      const std::optional<int64_t> length = sequence->length().as_int();
      value = stand_in(length ? Sequence(take(*length)) : Sequence::of_slices(take(1).front()));
    }
  }
  return values;
}

bool Containers::are_alike(const Tensor& a, const Tensor& b) const {
  const Sequence* first = sequence_in(a);
  const Sequence* second = sequence_in(b);
  if (first != nullptr && second != nullptr) return first->length().as_int() == second->length().as_int();
  return first == second && is_tensor(a) == is_tensor(b);
}

}  // namespace ingot::import::onnx
