// One walk from the inputs. A Contract or a pool of dequantised operands is redefined as the dequantised
// result of an integer one, and a quantiser of what is linear in codes reads those codes. The float tensors
// in between are then left without users.
#include <algorithm>
#include <set>

#include "ops/quantized.h"
#include "passes/analysis.h"
#include "passes/passes.h"
#include "passes/requantize.h"

namespace ingot::passes {
namespace {

using namespace ir;

constexpr int64_t kMostCodes = std::numeric_limits<int32_t>::max() / 255;  // whose sum fits in int32
constexpr int64_t kMostProducts = kMostCodes / 255;
/// Summing the terms apart pays if each such sum serves this many outputs.
constexpr int64_t kLeastReuse = 8;
constexpr size_t kLargestTabulated = 400;

Expr to_int32(const Expr& x) { return cast(DType::I32, x); }

class Integers {
 public:
  Integers(Graph& graph, const target::Target& target)
      : graph_(graph), target_(target), coefficients_(graph), forms_(graph, coefficients_) {}

  void run() {
    for (const TensorId id : graph_.order()) {
      const Node& node = graph_[id];
      graph_.work_for(node);
      if (node.is_computed() && !coefficients_.is_constant(id) && !element_count(node.shape).is(0)) {
        if (!node.reduces()) {
          rewrite_quantizer(id);
        } else if (node.value == node.accumulator()) {
          rewrite_reduction(id);
        }
      }
      if (!forms_.has(id)) forms_.derive(id);
    }
    graph_.work_for({});
  }

 private:
  void rewrite_reduction(TensorId id) {
    Node& node = graph_[id];
    if (node.dtype != DType::F32 && node.dtype != DType::I32) return;
    const std::optional<Term> result = node.kind == NodeKind::Contract ? contract(node)
                                       : node.reducer == Op::Add       ? sum(node)
                                       : node.reducer == Op::Max       ? largest(node)
                                                                       : std::nullopt;
    if (!result) return;
    node.kind = NodeKind::Compute;
    node.term = node.weight = {};
    node.reduction.clear();
    node.value = result->centered();
    if (node.dtype == DType::I32) return;
    node.value = cast(DType::F32, node.value) * result->factor;
    forms_.define(id, {{*result}});
  }

  /// The codes of an operand, if all that are reduced together have one scale and zero point.
  std::optional<Term> operand_of(const Node& node, const Expr& operand) {
    std::optional<Term> term = forms_.codes_of(operand);
    const auto is_reduced = [&](const Expr& coefficient) {
      return std::ranges::any_of(node.reduction_axes(), [&](const Expr& axis) {
        return !axis.is_const() && contains(coefficient, axis);
      });
    };
    if (!term) return {};
    for (Expr* coefficient : {&term->factor, &term->zero}) {
      *coefficient = coefficients_.settled(*coefficient);
      if (is_reduced(*coefficient)) return {};
    }
    return term;
  }

  static bool may_overflow(const Node& node, int64_t most_terms) {
    return is_float(node.dtype) && element_count(node.reduction).bounds().max > most_terms;
  }

  /// The node's shape, with 1 for each axis that `term` does not use.
  static Shape span_of(const Node& node, const Expr& term) {
    Shape shape = node.shape;
    for (size_t axis = 0; const Expr& index : node.axes()) {
      if (!contains(term, index)) shape[axis] = 1;
      ++axis;
    }
    return shape;
  }

  Expr reduce(const Node& node, Op reducer, const Expr& term) {
    return graph_.reduce(span_of(node, term), reducer, node.reduction,
                         [&](const Indices&, const Indices&) { return term; })(node.axes());
  }

  // sum((x - a) * (w - b)) = sum(x * w) - b * sum(x - a) - a * sum(w)
  std::optional<Term> contract(const Node& node) {
    std::optional<Term> x = operand_of(node, node.term);
    std::optional<Term> w = x ? operand_of(node, node.weight) : std::nullopt;
    if (!x || !w || may_overflow(node, kMostProducts)) return {};
    if (x->code.op() == Op::Read && coefficients_.is_known(x->code)) std::swap(x, w);

    // Dot instructions take signed weights. A zero point that is left widens them, unless it can be summed
    // out.
    Expr moved = int_const(DType::I32, w->code.dtype() == DType::U8 ? 128 : 0);
    const bool widens = w->zero != moved &&
                        element_estimate(span_of(node, x->code)) * kLeastReuse > element_estimate(node.shape);
    if (widens) moved = w->zero;
    Expr weight = cast(widens ? DType::I16 : DType::I8, to_int32(w->code) - moved);
    if (weight.op() != Op::Read) weight = materialize(graph_, weight, node);

    const Tensor products = graph_.contract(
        node.shape, DType::I32, node.reduction, [&](const Indices&, const Indices&) { return x->code; },
        [&](const Indices&, const Indices&) { return weight; });
    Term result{.code = products(node.axes()), .factor = x->factor * w->factor};
    if (w->zero != moved)
      result.code = result.code - reduce(node, Op::Add, x->centered()) * (w->zero - moved);
    if (!x->zero.is(0)) result.zero = reduce(node, Op::Add, to_int32(weight)) * x->zero;
    return result;
  }

  std::optional<Term> sum(const Node& node) {
    const std::optional<Term> x = operand_of(node, node.term);
    if (!x || may_overflow(node, kMostCodes)) return {};
    return Term{reduce(node, Op::Add, to_int32(x->code)), x->zero * to_int32(element_count(node.reduction)),
                x->factor};
  }

  std::optional<Term> largest(const Node& node) {
    const std::optional<PaddedRead> term = as_padded_read(node.term);
    if (!term || (!term->inside.is(1) && term->padding != lowest(node.dtype))) return {};
    std::optional<Term> x = operand_of(node, term->read);
    if (!x || !coefficients_.always(x->factor > 0) || element_count(node.reduction).bounds().min < 1)
      return {};
    x->code = reduce(node, Op::Max, select(term->inside, x->code, lowest(x->code.dtype())));
    return x;
  }

  /// Of a node that is cast(round(steps) + zero_point), as ops::quantize_linear makes it.
  void rewrite_quantizer(TensorId id) {
    Node& node = graph_[id];
    if (!ops::is_8_bit(node.dtype) || node.value.op() != Op::Cast) return;
    const Expr real = node.value.arg(0);
    if (real.dtype() != DType::F32 || real.op() != Op::Add || real.arg(0).op() != Op::Round) return;
    const Expr zero_point = cast(DType::I32, coefficients_.settled(coefficients_.exposed(real.arg(1))));
    if (!zero_point.is_const() || quantize_parts(id)) return;

    const std::optional<LinearForm>& steps = forms_.of(real.arg(0).arg(0));
    Expr code =
        steps ? requantize(*steps, zero_point.attribute(), node.dtype, coefficients_, target_) : Expr();
    if (!code.defined() && (steps || target_.is_c)) code = from_one_code(node);
    if (!code.defined()) return;
    take_layers(node);
    node.value = code;
  }

  /// `value` in terms of a variable that stands for its only Read, if it has only one that is not a literal.
  struct UnaryValue {
    Expr read;
    ops::Unary function;
  };
  std::optional<UnaryValue> as_unary(const Expr& value) const {
    const Expr plain = rewrite(value, [&](const Expr& part) {
      if (part.op() != Op::Read) return part;
      const Expr settled = coefficients_.settled(coefficients_.exposed(part));
      return settled.is_const() ? settled : part;
    });
    const std::vector<Expr> reads = find_all(Op::Read, {plain});
    if (reads.size() != 1) return {};
    const auto function = [plain, read = reads[0]](const Expr& x) { return substitute(plain, {{read, x}}); };
    const Expr probe = variable("x", reads[0].dtype());
    if (find_all(Op::Var, {function(probe)}) != std::vector{probe}) return {};
    return UnaryValue{reads[0], function};
  }

  /// Quantises a Concat part by part, so that each is done by the layer that makes it.
  bool quantize_parts(TensorId id) {
    Node& node = graph_[id];
    const auto is_concat = [&](TensorId source) { return graph_[source].kind == NodeKind::Concat; };
    const std::optional<UnaryValue> value =
        std::ranges::any_of(node.sources(), is_concat) ? as_unary(node.value) : std::nullopt;
    if (!value || value->read.args() != node.axes()) return false;
    const Node& concat = graph_[tensor_of(value->read)];
    if (concat.kind != NodeKind::Concat || concat.shape != node.shape) return false;
    std::vector<Tensor> parts;
    for (const TensorId part : concat.operands) {
      parts.push_back(ops::map(graph_.tensor(part), value->function));
      rewrite_quantizer(parts.back().id());
    }
    node.value = graph_.concat(parts, concat.axis)(node.axes());
    return true;
  }

  bool is_float_map(TensorId id) const {
    const Node& node = graph_[id];
    return is_float(node.dtype) && !coefficients_.is_constant(id) &&
           (node.kind == NodeKind::Reshape || (node.kind == NodeKind::Compute && !node.reduces()));
  }

  /// The node as a function of one code, if it is one. In C, floats are slow and a table is not, so it is
  /// looked up.
  Expr from_one_code(const Node& node) {
    Expr value = node.value;
    for (Expr before; before != value && subexpressions({value}).size() < kLargestTabulated;) {
      before = value;
      value = inline_reads(graph_, value, [&](TensorId id) { return is_float_map(id); });
    }
    const std::optional<UnaryValue> unary = as_unary(value);
    if (!unary || !ops::is_8_bit(unary->read.dtype())) return {};
    if (!target_.is_c) return unary->function(unary->read);
    Tensor keys = graph_.tensor(tensor_of(unary->read));
    if (keys.shape() != node.shape || unary->read.args() != node.axes())
      keys = graph_.compute(node.shape, [&](const Indices&) { return unary->read; });
    return ops::look_up(keys, unary->function).node().value;
  }

  /// Credits a quantiser with the layers of the float maps that it no longer reads.
  void take_layers(Node& node) const {
    std::set<TensorId> skipped;
    for (std::vector<TensorId> pending = node.sources(); !pending.empty();) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (is_float_map(id) && skipped.insert(id).second)
        std::ranges::copy(graph_[id].sources(), std::back_inserter(pending));
    }
    std::vector<std::string> layers;
    for (const TensorId id : skipped) layers = merged_layers({.layers = layers}, graph_[id]);
    node.layers = merged_layers({.layers = layers}, node);
  }

  Graph& graph_;
  const target::Target& target_;
  Coefficients coefficients_;
  LinearForms forms_;
};

}  // namespace

void use_integers(Graph& graph, const target::Target& target) { Integers(graph, target).run(); }

}  // namespace ingot::passes
