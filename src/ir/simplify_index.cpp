// Rules for Index arithmetic. Most serve one purpose: a reshape spells an index as quotients and remainders,
// and these must cancel when the index is composed with another or flattened into an address.
//
// A symbolic divisor is taken not to be zero. It is a dimension, and an empty tensor is never indexed.
#include <algorithm>
#include <numeric>

#include "ir/intern.h"
#include "ir/polynomial.h"
#include "ir/semantics.h"

namespace ingot::ir {
namespace {

bool is_natural(const Expr& index) { return index.bounds().min >= 0; }

/// The largest value of an atom that is not negative, in terms of symbols.
Expr symbolic_maximum(const Expr& atom) {
  if (atom.op() == Op::Var && atom.extent().defined()) return atom.extent() - 1;
  if (atom.op() == Op::Rem && !atom.arg(1).is_const()) return atom.arg(1) - 1;
  if (atom.op() == Op::Min && is_natural(atom.arg(1)) && !atom.arg(1).reads_memory()) return atom.arg(1);
  return atom;
}

bool proves_natural(const Polynomial& sum) {
  if (is_natural(sum.expr())) return true;
  Polynomial least;
  for (const Term& term : sum.terms()) {
    const bool subtracts = term.coefficient < 0 && std::ranges::all_of(term.factors, is_natural);
    Polynomial product(Term{{}, term.coefficient});
    for (const Expr& atom : term.factors) {
      product = product * Polynomial(subtracts ? symbolic_maximum(atom) : atom);
    }
    least = std::move(least) + product;
  }
  return is_natural(least.expr());
}

Polynomial number(int64_t value) { return Polynomial(Term{{}, value}); }

bool proves_below(const Polynomial& value, const Polynomial& limit) {
  return proves_natural(value) && proves_natural(limit - value - number(1));
}

bool has_variable_terms(const Polynomial& sum, const Polynomial& part) {
  const auto variable = [](const Term& term) { return !term.factors.empty(); };
  return std::ranges::any_of(part.terms(), variable) &&
         std::ranges::all_of(part.terms(),
                             [&](const Term& term) { return !variable(term) || sum.has(term); });
}

/// Joins c*d*(x/d) + c*(x%d) into c*x, and c*d*(x/d%m) + c*(x%d) into c*(x%(d*m)).
std::optional<Polynomial> join_digits(const Polynomial& sum) {
  for (const Term& term : sum.terms()) {
    for (const Expr& low : term.factors) {
      if (low.op() != Op::Rem) continue;
      const Expr& x = low.arg(0);
      const Expr& divisor = low.arg(1);
      const Polynomial scale(exact_quotient(term, {{low}, 1}).value_or(Term{}));
      const auto join = [&](const Expr& high, const auto& whole) -> std::optional<Polynomial> {
        const Polynomial part = scale * Polynomial(divisor) * Polynomial(high);
        if (!has_variable_terms(sum, part)) return {};
        return sum - part - Polynomial(term) + scale * Polynomial(whole());
      };
      const Expr quotient = x / divisor;
      if (auto joined = join(quotient, [&] { return x; })) return joined;
      for (const Term& other : sum.terms()) {
        for (const Expr& high : other.factors) {
          if (high.op() != Op::Rem || high == low || quotient % high.arg(1) != high) continue;
          if (auto joined = join(high, [&] { return x % (divisor * high.arg(1)); })) return joined;
        }
      }
    }
  }
  return {};
}

Expr normalise(Polynomial sum) {
  while (sum.terms().size() > 1) {
    std::optional<Polynomial> joined = join_digits(sum);
    if (!joined) break;
    sum = std::move(*joined);
  }
  return sum.expr();
}

/// dividend = quotient * divisor + rest
struct Division {
  Polynomial quotient;
  Polynomial rest;
};

Division take_multiples(const Polynomial& dividend, const Polynomial& divisor) {
  Division division{{}, dividend};
  const auto take = [&](const Polynomial& multiple) {
    division.quotient = division.quotient + multiple;
    division.rest = division.rest - multiple * divisor;
  };
  const Term& lead = divisor.terms().front();
  for (const Term& term : dividend.terms()) {
    const std::optional<Term> multiple = exact_quotient(term, lead);
    if (multiple && has_variable_terms(division.rest, Polynomial(*multiple) * divisor)) {
      take(Polynomial(*multiple));
    }
  }
  if (lead.factors.empty()) {
    const Interval range = division.rest.expr().bounds();
    const int64_t lowest = floor_divide(range.min, lead.coefficient);
    const bool one_quotient = lowest == floor_divide(range.max, lead.coefficient);
    take(number(one_quotient ? lowest : floor_divide(division.rest.constant(), lead.coefficient)));
  }
  return division;
}

/// Quotient or remainder of something that holds no more multiples of the divisor.
Expr divide_rest(Op op, const Polynomial& rest, const Expr& divisor) {
  const Polynomial limit(divisor);
  if (rest.terms().empty() || proves_below(rest, limit)) return op == Op::Div ? Expr(0) : rest.expr();
  const Expr dividend = rest.expr();
  if (limit.terms().size() != 1) return intern(op, DType::Index, {dividend, divisor});

  // (g*a + b) / (g*d) is a / d where 0 <= b < g.
  const Term& whole = limit.terms().front();
  for (const Term& term : rest.terms()) {
    const Term common = greatest_common_divisor(term, whole);
    if (term.factors.empty() || common == Term{} || common == whole) continue;
    const auto [coarse, fine] = take_multiples(rest, Polynomial(common));
    if (!fine.terms().empty() && !proves_below(fine, Polynomial(common))) continue;
    const Expr reduced = Polynomial(exact_quotient(whole, common).value_or(Term{})).expr();
    if (op == Op::Div) return coarse.expr() / reduced;
    return coarse.expr() % reduced * Polynomial(common).expr() + fine.expr();
  }
  if (dividend.op() == Op::Rem && is_natural(dividend.arg(1)) && (dividend.arg(1) % divisor).is(0)) {
    const Expr& x = dividend.arg(0);
    return op == Op::Div ? x / divisor % (dividend.arg(1) / divisor) : x % divisor;
  }
  const Expr inner = (rest - number(rest.constant())).expr();
  if (op == Op::Div && inner.op() == Op::Div && is_natural(inner.arg(1))) {
    return (inner.arg(0) + inner.arg(1) * rest.constant()) / (inner.arg(1) * divisor);
  }
  return intern(op, DType::Index, {dividend, divisor});
}

std::optional<Expr> divide(Op op, const Expr& dividend, const Expr& divisor) {
  if (divisor.is(0)) return Expr(0);
  if (!is_natural(divisor)) return {};
  const auto [quotient, rest] = take_multiples(Polynomial(dividend), Polynomial(divisor));
  const Expr divided = divide_rest(op, rest, divisor);
  return op == Op::Div ? quotient.expr() + divided : divided;
}

/// `sum >= 0`, spelled one way, so that equal conditions are shared.
Expr at_least_zero(const Polynomial& sum) {
  if (proves_natural(sum)) return bool_const(true);
  if (proves_natural(number(-1) - sum)) return bool_const(false);
  int64_t common = 0;
  for (const Term& term : sum.terms()) {
    if (!term.factors.empty()) common = std::gcd(common, term.coefficient);
  }
  // x / d >= n is x >= n * d, so that a test of one of two merged axes needs no division.
  const Term& first = sum.terms().front();
  if (sum.terms().size() == (sum.constant() == 0 ? 1 : 2) && first.factors.size() == 1 &&
      first.factors[0].op() == Op::Div) {
    const Polynomial dividend(first.factors[0].arg(0));
    const int64_t divisor = first.factors[0].arg(1).as_int().value_or(0);
    const int64_t slack = floor_divide(sum.constant(), common);
    if (divisor > 0 && divisor < 1 << 30 && std::abs(slack) < 1 << 30) {
      return at_least_zero(first.coefficient > 0 ? dividend + number(slack * divisor)
                                                 : number((slack + 1) * divisor - 1) - dividend);
    }
  }
  Polynomial added;
  Polynomial subtracted;
  for (const Term& term : sum.terms()) {
    if (term.factors.empty()) continue;
    (term.coefficient > 0 ? added : subtracted).add({term.factors, std::abs(term.coefficient) / common});
  }
  const Polynomial slack = number(floor_divide(sum.constant(), common));
  if (subtracted.terms().empty())
    return intern(Op::Le, DType::Bool, {(subtracted - slack).expr(), added.expr()});
  return intern(Op::Lt, DType::Bool, {subtracted.expr(), (added + slack + number(1)).expr()});
}

/// Sentinels such as the largest int64, which exporters use for "to the end", would overflow a difference.
bool is_sentinel(const Expr& index) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  return index.is_const() && (index.attribute() >= kHuge || index.attribute() <= -kHuge);
}

std::optional<Expr> compare(Op op, const Expr& a, const Expr& b) {
  if (is_sentinel(a) || is_sentinel(b)) return {};
  const Polynomial excess = Polynomial(b) - Polynomial(a);
  switch (op) {
    case Op::Le: return at_least_zero(excess);
    case Op::Lt: return at_least_zero(excess - number(1));
    case Op::Eq:
      if (a == b) return bool_const(true);
      if (proves_natural(excess - number(1)) || proves_natural(number(-1) - excess)) return bool_const(false);
      return {};
    default:
      if (proves_natural(excess)) return op == Op::Min ? a : b;
      if (proves_natural(Polynomial() - excess)) return op == Op::Min ? b : a;
      return {};
  }
}

}  // namespace

std::optional<Expr> simplify_index(Op op, const std::vector<Expr>& args) {
  switch (op) {
    case Op::Add: return normalise(Polynomial(args[0]) + Polynomial(args[1]));
    case Op::Sub: return normalise(Polynomial(args[0]) - Polynomial(args[1]));
    case Op::Mul: return (Polynomial(args[0]) * Polynomial(args[1])).expr();
    case Op::Neg: return (Polynomial() - Polynomial(args[0])).expr();
    case Op::Abs: return max(args[0], -args[0]);
    case Op::Div:
    case Op::Rem: return divide(op, args[0], args[1]);
    case Op::Eq:
    case Op::Lt:
    case Op::Le:
    case Op::Min:
    case Op::Max: return compare(op, args[0], args[1]);
    default: return {};
  }
}

}  // namespace ingot::ir
