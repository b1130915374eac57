#include "kernels/lanes.h"

#include <algorithm>
#include <bit>

#include "ir/polynomial.h"
#include "ir/rewrite.h"

namespace ingot::kernels {
namespace {

using namespace ir;

class Vectorizer {
 public:
  explicit Vectorizer(const Lanes& lanes)
      : lane_(lanes.lane()), count_(lanes.count), shuffles_(lanes.shuffles) {}

  Expr visit(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = convert(expr);
    return done_[expr] = result;
  }

 private:
  Expr at_lane_zero(const Expr& index) const { return substitute(index, {{lane_, 0}}); }

  /// For lanes that repeat, skip or reverse elements.
  Expr load_and_shuffle(const Expr& element) const {
    constexpr int kLongestStride = 4;
    const Expr& index = element.arg(1);
    if (!shuffles_ || index.reads_memory() || !contains(index, lane_) || !element.arg(2).is(1)) return {};
    const Expr first = at_lane_zero(index);
    std::vector<int> places;
    for (int lane = 0; lane < count_; ++lane) {
      const std::optional<int64_t> place = (substitute(index, {{lane_, lane}}) - first).as_int();
      if (!place || std::abs(*place) >= int64_t{kLongestStride} * count_) return {};
      places.push_back(static_cast<int>(*place));
    }
    const auto [least, greatest] = std::ranges::minmax(places);
    if (least == greatest) return {};
    for (int& place : places) place -= least;
    const Expr span = load(element.arg(0), first + least, greatest - least + 1);
    return ir::shuffle(span, span, places);
  }

  Expr convert(const Expr& expr) {
    if (expr.type() == Type(DType::Index)) {
      if (const std::optional<Expr> stride = stride_of(expr, lane_)) {
        return stride->is(0) ? expr : ramp(count_) * *stride + at_lane_zero(expr);
      }
    }
    if (expr.op() == Op::Load && stride_of(expr.arg(1), lane_) == Expr(1)) {
      return load(expr.arg(0), at_lane_zero(expr.arg(1)), count_, visit(expr.arg(2)));
    }
    if (Expr shuffled = expr.op() == Op::Load ? load_and_shuffle(expr) : Expr(); shuffled.defined())
      return shuffled;
    std::vector<Expr> args = expr.args();
    for (Expr& arg : args) arg = visit(arg);
    if (args == expr.args()) return expr;
    if (expr.op() == Op::Load)
      return make(Op::Load, {expr.dtype(), count_}, {args[0], broadcast(args[1], count_), args[2]},
                  expr.attribute());
    if (expr.op() == Op::Select) return select(args[0], broadcast(args[1], count_), args[2]);
    for (Expr& arg : args) arg = broadcast(arg, count_);
    return make(expr.op(), {expr.dtype(), count_}, std::move(args));
  }

  Expr lane_;
  int count_;
  bool shuffles_;
  Bindings done_;
};

}  // namespace

Expr Lanes::vectorize(const Expr& scalar) const {
  return count == 1 ? scalar : Vectorizer(*this).visit(scalar);
}

void Panels::with_vectors(Builder& builder, const Expr& panel,
                          const std::function<void(const std::vector<Lanes>&)>& body) const {
  const Expr whole = extent / width();
  const Expr rest = extent % width();
  const auto vectors_from = [&](const Expr& first, int64_t elements) {
    std::vector<Lanes> all;
    for (int64_t done = 0; done < elements; done += lanes) {
      const auto left = static_cast<unsigned>(std::min<int64_t>(elements - done, lanes));
      Lanes& vector =
          all.emplace_back(Lanes{narrow_tail ? static_cast<int>(std::bit_ceil(left)) : lanes, first + done});
      vector.valid = vector.lane() < left;
      vector.shuffles = narrow_tail;
    }
    return all;
  };
  const auto whole_panel = [&] {
    body(vectors_from(builder.let_below("panel", panel, whole) * width(), width()));
  };
  const auto ragged_panel = [&] {
    if (rest.is_const()) return body(vectors_from(whole * width(), rest.attribute()));
    builder.loop("vector", 0, ceil_div(rest, lanes), vectors, [&](const Expr& place) {
      Lanes vector{lanes, whole * width() + place * lanes};
      if (lanes > 1) vector.valid = place * lanes + vector.lane() < rest;
      body({vector});
    });
  };
  builder.branch(rest.is(0) ? bool_const(true) : panel < whole, whole_panel, ragged_panel);
}

}  // namespace ingot::kernels
