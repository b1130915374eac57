// The normal form of scalar Index Exprs: a sum of integer multiples of products of atoms, plus a constant. An
// atom is anything that is not a sum or product, such as a variable, a quotient or a remainder.
#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace ingot::ir {

struct Term {
  std::vector<Expr> factors;  ///< ordered by hash; none for the constant
  int64_t coefficient = 1;

  bool operator==(const Term&) const = default;
};

class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(const Expr& index);
  explicit Polynomial(Term term) { add(std::move(term)); }

  /// Without zero coefficients. The constant, if any, is the last.
  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const;
  bool has(const Term& term) const;
  Expr expr() const;

  void add(Term term);
  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);

 private:
  std::vector<Term> terms_;
};

/// `term / divisor`, if that is exact.
std::optional<Term> exact_quotient(const Term& term, const Term& divisor);
Term greatest_common_divisor(const Term& a, const Term& b);

/// How much `index` grows when `variable` grows by one, if that does not depend on `variable`.
std::optional<Expr> stride_of(const Expr& index, const Expr& variable);

/// Simplifies arithmetic and comparisons on scalar Indexes; nothing for other opcodes.
std::optional<Expr> simplify_index(Op op, const std::vector<Expr>& args);

}  // namespace ingot::ir
