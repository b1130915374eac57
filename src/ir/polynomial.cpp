#include "ir/polynomial.h"

#include <algorithm>
#include <numeric>

#include "ir/intern.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

bool by_hash(const Expr& a, const Expr& b) { return a.hash() < b.hash(); }

bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, by_hash);
}

[[noreturn]] void refuse_overflow() { refuse("a size or index does not fit in 64 bits"); }

/// `product` is in normal form, so its right operands are atoms or the coefficient.
Term term_of(Expr product) {
  Term term;
  const auto take = [&](const Expr& factor) {
    factor.is_const() ? void(term.coefficient = factor.attribute()) : term.factors.push_back(factor);
  };
  for (; product.op() == Op::Mul; product = Expr(product.arg(0))) take(product.arg(1));
  take(product);
  std::ranges::reverse(term.factors);
  return term;
}

Expr expr_of(const Term& term) {
  Expr product;
  const auto multiply = [&](const Expr& factor) {
    product = product.defined() ? intern(Op::Mul, DType::Index, {product, factor}) : factor;
  };
  std::ranges::for_each(term.factors, multiply);
  if (term.coefficient != 1 || !product.defined()) multiply(term.coefficient);
  return product;
}

}  // namespace

Polynomial::Polynomial(const Expr& index) {
  const Expr* sum = &index;
  for (; sum->op() == Op::Add; sum = &sum->arg(0)) add(term_of(sum->arg(1)));
  add(term_of(*sum));
}

int64_t Polynomial::constant() const {
  return !terms_.empty() && terms_.back().factors.empty() ? terms_.back().coefficient : 0;
}

bool Polynomial::has(const Term& term) const { return std::ranges::find(terms_, term) != terms_.end(); }

Expr Polynomial::expr() const {
  Expr sum;
  for (const Term& term : terms_) {
    sum = sum.defined() ? intern(Op::Add, DType::Index, {sum, expr_of(term)}) : expr_of(term);
  }
  return sum.defined() ? sum : Expr(0);
}

void Polynomial::add(Term term) {
  auto place = std::ranges::lower_bound(terms_, term, precedes);
  if (place == terms_.end() || place->factors != term.factors) {
    place = terms_.insert(place, std::move(term));
  } else if (__builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient)) {
    refuse_overflow();
  }
  if (place->coefficient == 0) terms_.erase(place);
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const Term& term : b.terms_) a.add(term);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  return std::move(a) + b * Polynomial(Term{{}, -1});
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const Term& x : a.terms_) {
    for (const Term& y : b.terms_) {
      Term term;
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), by_hash);
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) refuse_overflow();
      product.add(std::move(term));
    }
  }
  return product;
}

std::optional<Term> exact_quotient(const Term& term, const Term& divisor) {
  if (divisor.coefficient == -1 && term.coefficient == std::numeric_limits<int64_t>::min()) return {};
  if (term.coefficient % divisor.coefficient != 0) return {};
  if (!std::ranges::includes(term.factors, divisor.factors, by_hash)) return {};
  Term quotient{{}, term.coefficient / divisor.coefficient};
  std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(quotient.factors), by_hash);
  return quotient;
}

Term greatest_common_divisor(const Term& a, const Term& b) {
  Term common{{}, std::gcd(a.coefficient, b.coefficient)};
  std::ranges::set_intersection(a.factors, b.factors, std::back_inserter(common.factors), by_hash);
  return common;
}

std::optional<Expr> stride_of(const Expr& index, const Expr& variable) {
  if (variable.is_const()) return Expr(0);
  Polynomial stride;
  const Polynomial sum(index);
  for (const Term& term : sum.terms()) {
    const std::optional<Term> multiple = exact_quotient(term, {{variable}, 1});
    for (const Expr& factor : multiple ? multiple->factors : term.factors) {
      if (contains(factor, variable)) return {};
    }
    if (multiple) stride.add(*multiple);
  }
  return stride.expr();
}

}  // namespace ingot::ir
