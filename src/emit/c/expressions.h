// Exprs as C expressions, within one function.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "emit/c/prelude.h"
#include "emit/c/vectors.h"
#include "ir/expr.h"
#include "support/c_text.h"

namespace ingot::emit::c {

/// The pointer variables that a pointer may be derived from.
std::vector<ir::Expr> origins_of(const ir::Expr& pointer);

/// How tightly an expression binds, coarsely enough that gcc and clang never ask for more parentheses.
enum class Binding : uint8_t { Conditional, Logical, Loose, Sum, Product, Prefix, Atom };

struct Code {
  std::string text;
  Binding binding = Binding::Atom;

  /// In parentheses, unless it binds at least this tightly.
  std::string at(Binding least) const { return binding >= least ? text : "(" + text + ")"; }
};

class ExpressionWriter {
 public:
  /// Pointer variables that are not in `written` point to const.
  ExpressionWriter(Prelude& prelude, std::unordered_set<ir::Expr> written)
      : prelude_(prelude), written_(std::move(written)) {}

  /// The operands of one statement. What they share or is long is named first: see `take_definitions`.
  std::vector<Code> write(const std::vector<ir::Expr>& operands);
  /// A Store of a vector.
  Code write(const ir::Store& store);
  /// The lines that must come before what has been written since the last call.
  std::vector<std::string> take_definitions() { return std::exchange(definitions_, {}); }

  /// Brings a variable into scope and returns "type name". `value` is what it starts as, if that is known.
  std::string declare(const ir::Expr& variable, bool is_mutable, const ir::Expr& value = {});
  const std::string& name_of(const ir::Expr& variable) { return find(variable).name; }
  size_t open_scope() const { return scope_.size(); }
  /// Forgets the variables since `open_scope`, and returns the names of those that were never read.
  std::vector<std::string> close_scope(size_t start);

 private:
  struct Variable {
    ir::Expr expr;
    std::string name;
    bool is_wide = false;
    bool was_read = false;
  };

  Variable& find(const ir::Expr& variable);
  bool is_wide(const ir::Expr& index);
  ir::DType held_as(const ir::Expr& expr);
  std::string pointer_type(const ir::Expr& pointer);
  std::string declaration(const ir::Expr& expr, ir::DType dtype, const std::string& name, bool is_mutable);

  void count_uses(const std::vector<ir::Expr>& operands);
  Code fill(const std::optional<Spelling>& spelling);
  Code code(const ir::Expr& expr);
  Code spell(const ir::Expr& expr);
  Code constant(const ir::Expr& expr);
  Code logic(const ir::Expr& expr);
  Code arithmetic(const ir::Expr& expr, ir::DType dtype);
  Code sum(const ir::Expr& expr);
  Code index_division(const ir::Expr& expr, ir::DType dtype);
  Code conversion(const ir::Expr& expr);
  Code infix(const ir::Expr& expr, std::string_view symbol, Binding binding);
  Code call(std::string_view function, ir::DType dtype, const std::vector<ir::Expr>& arguments);

  Prelude& prelude_;
  std::unordered_set<ir::Expr> written_;
  CNames names_;
  std::vector<Variable> scope_;
  int temporaries_ = 0;
  std::vector<std::string> definitions_;
  // Of the current statement.
  std::unordered_map<ir::Expr, int> uses_;
  std::unordered_map<ir::Expr, Code> codes_;
  std::unordered_map<ir::Expr, bool> widths_;
};

}  // namespace ingot::emit::c
