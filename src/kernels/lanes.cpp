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
  Vectorizer(Expr lane, int count) : lane_(std::move(lane)), count_(count) {}

  Expr visit(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = convert(expr);
    return done_[expr] = result;
  }

 private:
  Expr at_lane_zero(const Expr& index) const { return substitute(index, {{lane_, 0}}); }

  Expr convert(const Expr& expr) {
    if (expr.type() == Type(DType::Index)) {
      if (const std::optional<Expr> stride = stride_of(expr, lane_)) {
        return stride->is(0) ? expr : ramp(count_) * *stride + at_lane_zero(expr);
      }
    }
    if (expr.op() == Op::Load && stride_of(expr.arg(1), lane_) == Expr(1)) {
      return load(expr.arg(0), at_lane_zero(expr.arg(1)), count_, visit(expr.arg(2)));
    }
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
  Bindings done_;
};

}  // namespace

Expr Lanes::vectorize(const Expr& scalar) const {
  return count == 1 ? scalar : Vectorizer(lane(), count).visit(scalar);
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
