#include "passes/linear_form.h"

#include <algorithm>

#include "ops/quantized.h"
#include "passes/analysis.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// The corners of a bilinear resize.
constexpr size_t kMostTerms = 4;

}  // namespace

void LinearForms::derive(TensorId id) {
  const Node& node = graph_[id];
  if (!is_float(node.dtype) && node.dtype != DType::I32) return;
  std::optional<LinearForm> form;
  if (node.kind == NodeKind::Concat) {
    form = of_concat(node);
  } else if (node.kind == NodeKind::Reshape || (node.kind == NodeKind::Compute && !node.reduces())) {
    form = of(element_of(graph_, node, node.axes()));
  }
  if (!form) return;
  // Codes are moved as the numbers were, by a view of their own, which layout is free to store.
  for (Term& term : form->terms) {
    if (term.is_8_bit() && (term.code.op() != Op::Read || term.code.args() != node.axes()))
      term.code = graph_.compute(node.shape, [&](const Indices&) { return term.code; })(node.axes());
  }
  define(id, *std::move(form));
}

const std::optional<LinearForm>& LinearForms::of(const Expr& value) {
  if (const auto found = values_.find(value); found != values_.end()) return found->second;
  std::optional<LinearForm> form = analyze(value);
  return values_[value] = std::move(form);
}

std::optional<Term> LinearForms::codes_of(const Expr& value) {
  const std::optional<LinearForm>& form = of(value);
  if (!form || form->terms.size() != 1 || !form->offset.is(0) || form->is_clamped()) return {};
  return form->terms[0].is_8_bit() ? std::optional(form->terms[0]) : std::nullopt;
}

std::optional<LinearForm> LinearForms::analyze(const Expr& value) {
  if (value.op() == Op::Read) return of_read(value);
  if (value.op() == Op::Select) return of_padding(value);
  if (value.op() == Op::Cast) {
    const Expr& source = value.arg(0);
    if (value.dtype() != DType::I32 && !is_float(value.dtype())) return {};
    if (ops::is_8_bit(source.dtype())) return LinearForm{{{source}}};
    // A 16-bit float only approximates what the codes stand for.
    return is_float(value.dtype()) ? of(source) : std::nullopt;
  }
  if (value.dtype() == DType::I32 && value.op() == Op::Sub) return of_integer_difference(value);
  if (value.dtype() != DType::F32) return {};
  switch (value.op()) {
    case Op::Add:
    case Op::Sub: return of_sum(value);
    case Op::Mul:
    case Op::Div: return of_product(value);
    case Op::Min:
    case Op::Max: return of_limit(value);
    default: return {};
  }
}

std::optional<LinearForm> LinearForms::of_read(const Expr& read) const {
  const auto found = tensors_.find(tensor_of(read));
  if (found == tensors_.end()) return {};
  const Bindings place = ir::bind(graph_[tensor_of(read)].axes(), read.args());
  LinearForm form = found->second;
  form.offset = substitute(form.offset, place);
  for (Term& term : form.terms) {
    for (Expr* part : {&term.code, &term.zero, &term.factor}) *part = substitute(*part, place);
  }
  return form;
}

std::optional<LinearForm> LinearForms::of_integer_difference(const Expr& value) {
  std::optional<Term> term = codes_of(value.arg(0));
  if (!term || !term->zero.is(0) || !range_of(term->code.dtype()).contains(value.arg(1).bounds())) return {};
  term->zero = coefficients_.exposed(value.arg(1));
  return LinearForm{{*term}};
}

std::optional<LinearForm> LinearForms::scaled(LinearForm form, Op op, const Expr& by) const {
  Expr factor = coefficients_.exposed(by);
  if (form.is_clamped()) {
    factor = coefficients_.settled(factor);
    if (!(factor > 0).is(1) || factor == highest(factor.type())) return {};
    for (Expr* limit : {&form.low, &form.high}) *limit = apply(op, {*limit, factor});
  }
  if (!form.offset.is(0)) {
    if (!coefficients_.is_known(factor)) return {};
    form.offset = apply(op, {form.offset, factor});
  }
  for (Term& term : form.terms) term.factor = apply(op, {term.factor, factor});
  return form;
}

std::optional<LinearForm> LinearForms::of_sum(const Expr& value) {
  if (!of(value.arg(0)) && !of(value.arg(1))) return {};
  LinearForm sum;
  for (const size_t side : {0, 1}) {
    const Expr operand = coefficients_.exposed(value.arg(side));
    std::optional<LinearForm> part =
        coefficients_.is_known(operand) ? LinearForm{.offset = operand} : of(value.arg(side));
    if (part && side == 1 && value.op() == Op::Sub)
      part = scaled(*part, Op::Mul, float_const(DType::F32, -1));
    if (!part || part->is_clamped()) return {};
    sum.terms.insert(sum.terms.end(), part->terms.begin(), part->terms.end());
    sum.offset = sum.offset + part->offset;
  }
  return sum.terms.empty() || sum.terms.size() > kMostTerms ? std::nullopt : std::optional(sum);
}

std::optional<LinearForm> LinearForms::of_product(const Expr& value) {
  const Expr& left = value.arg(0);
  const Expr& right = value.arg(1);
  const std::optional<LinearForm>& first = of(left);
  const std::optional<LinearForm>& second = of(right);
  if (value.op() == Op::Mul && second) {
    if (!first || coefficients_.is_known(coefficients_.exposed(left))) return scaled(*second, Op::Mul, left);
    const std::optional<Term> a = codes_of(left);
    const std::optional<Term> b = codes_of(right);
    if (a && b && !coefficients_.is_known(coefficients_.exposed(right)))
      return LinearForm{{{.code = a->centered() * b->centered(), .factor = a->factor * b->factor}}};
  }
  return first ? scaled(*first, value.op(), right) : std::nullopt;
}

std::optional<LinearForm> LinearForms::of_limit(const Expr& value) {
  std::optional<LinearForm> form = of(value.arg(0));
  if (!form) return {};
  const Expr limit = coefficients_.settled(coefficients_.exposed(value.arg(1)));
  if (!equal(limit, limit).is(1)) return {};
  for (Expr* end : {&form->low, &form->high}) *end = apply(value.op(), {*end, limit});
  return form;
}

std::optional<LinearForm> LinearForms::of_padding(const Expr& value) {
  std::optional<Term> term = codes_of(value.arg(1));
  if (!term || !value.arg(2).is(0)) return {};
  // These will be read where the Select no longer guards them.
  for (Expr* part : {&term->zero, &term->factor}) {
    if (!coefficients_.is_known(*part) && !find_all(Op::Var, {*part}).empty()) return {};
    *part = coefficients_.settled(*part);
  }
  term->code = select(value.arg(0), term->code, cast(term->code.dtype(), term->zero));
  return LinearForm{{*term}};
}

std::optional<LinearForm> LinearForms::of_concat(const Node& concat) {
  if (!concat.shape[concat.axis].is_const()) return {};
  std::vector<Tensor> codes;
  std::vector<Tensor> zeros;
  std::vector<Tensor> factors;
  for (const TensorId id : concat.operands) {
    const Tensor part = graph_.tensor(id);
    const Indices axes = part.node().axes();
    const std::optional<Term> term = codes_of(part(axes));
    if (!term || (!codes.empty() && term->code.dtype() != codes[0].dtype())) return {};
    for (const auto& [list, coefficient] : {std::pair(&zeros, term->zero), {&factors, term->factor}}) {
      const Expr value = coefficients_.settled(coefficient);
      const Indices used = find_all(Op::Var, {value});
      if (!coefficients_.is_known(value) || (!used.empty() && used != Indices{axes[concat.axis]})) return {};
      list->push_back(
          graph_.tensor(tensor_of(materialize(graph_, value, {axes[concat.axis]}, {part.dim(concat.axis)}))));
    }
    codes.push_back(graph_.compute(part.shape(), [&](const Indices&) { return term->code; }));
  }
  const Indices axes = concat.axes();
  const auto joined = [&](const std::vector<Tensor>& lists) {
    return coefficients_.settled(graph_.concat(lists, 0)({axes[concat.axis]}));
  };
  return LinearForm{{{graph_.concat(codes, concat.axis)(axes), joined(zeros), joined(factors)}}};
}

}  // namespace ingot::passes
