// The one expression language: dimensions, indices, operator bodies and values in kernels.
//
// Exprs are immutable and interned, so `==` is structural equality at the cost of a pointer comparison. Every
// builder simplifies, and Index arithmetic is kept in a normal form (see polynomial.h).
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace ingot::ir {

// X(opcode, printed name, cost in simple instructions). Meanings that are not the obvious ones:
//   Div, Rem      Index rounds down; other integers round toward zero. By zero, both give 0. No float Rem.
//   Min, Max      give NaN if either operand is NaN.
//   Round         rounds half to even.
//   Not           is logical on Bool and bitwise on integers, as are And, Or and Xor.
//   Shl, Shr      take a count from 0 to below the width. Shr of a signed type is arithmetic.
//   Select        with a condition that reads no memory, it guards: a Read in the branch that is not taken
//                 may be out of bounds.
//   Cast          wraps between integers; from a float it truncates and saturates, and NaN gives 0.
//   SaturatingCast    clamps one integer type to another.
//   DoublingHighMul   int32 (2ab + 2^31) >> 32, saturated: gemmlowp's SaturatingRoundingDoublingHighMul.
//   RoundingShift     divides by 2^b, rounding half away from zero: gemmlowp's RoundingDivideByPOT.
//   RoundingHighMul   int32 (ab + 2^31) >> 32.
//   Within        (x, low, high): the integer x, which is known to lie between those constants.
//   Read          an element of a graph tensor. The opcodes after it occur only in loops.
//   Load          (pointer, index[, mask]): consecutive lanes from a scalar index, a gather from a vector
//                 one. Lanes that are masked off are not touched and read as zero.
//   Offset        (pointer, elements): counts in the operand's type; the result may point to another.
//   Dot           (sum, a, b): adds to each lane of `sum` the products of its share of consecutive lanes.
//   Fold          combines all lanes with the opcode in `attribute()`.
//   Shuffle       (a, b, lane numbers...): picks lanes of a followed by b.
#define INGOT_OPCODES(X)                 \
  X(Const, "const", 0)                   \
  X(Var, "var", 0)                       \
  X(Add, "+", 1)                         \
  X(Sub, "-", 1)                         \
  X(Mul, "*", 1)                         \
  X(Div, "/", 6)                         \
  X(Rem, "%", 8)                         \
  X(Min, "min", 1)                       \
  X(Max, "max", 1)                       \
  X(Fma, "fma", 1)                       \
  X(Neg, "neg", 1)                       \
  X(Abs, "abs", 1)                       \
  X(Sqrt, "sqrt", 8)                     \
  X(Floor, "floor", 1)                   \
  X(Ceil, "ceil", 1)                     \
  X(Round, "round", 1)                   \
  X(Eq, "==", 1)                         \
  X(Lt, "<", 1)                          \
  X(Le, "<=", 1)                         \
  X(And, "&", 1)                         \
  X(Or, "|", 1)                          \
  X(Xor, "^", 1)                         \
  X(Not, "not", 1)                       \
  X(Shl, "<<", 1)                        \
  X(Shr, ">>", 1)                        \
  X(Select, "select", 1)                 \
  X(Cast, "cast", 1)                     \
  X(Bitcast, "bitcast", 0)               \
  X(SaturatingCast, "saturate", 2)       \
  X(DoublingHighMul, "doubling_high", 6) \
  X(RoundingShift, "rounding_shift", 4)  \
  X(RoundingHighMul, "rounding_high", 3) \
  X(Within, "within", 0)                 \
  X(Exp, "exp", 12)                      \
  X(Log, "log", 20)                      \
  X(Sigmoid, "sigmoid", 18)              \
  X(Tanh, "tanh", 18)                    \
  X(Erf, "erf", 18)                      \
  X(Sin, "sin", 30)                      \
  X(Cos, "cos", 30)                      \
  X(Pow, "pow", 60)                      \
  X(Read, "read", 1)                     \
  X(Load, "load", 1)                     \
  X(Offset, "offset", 1)                 \
  X(Broadcast, "broadcast", 1)           \
  X(Ramp, "ramp", 1)                     \
  X(Dot, "dot", 1)                       \
  X(Fold, "fold", 8)                     \
  X(Shuffle, "shuffle", 1)

enum class Op : uint8_t {
#define INGOT_ENUMERATOR(op, name, cost) op,
  INGOT_OPCODES(INGOT_ENUMERATOR)
#undef INGOT_ENUMERATOR
};

std::string_view name_of(Op op);
int cost_of(Op op);

struct ExprNode;

class Expr {
 public:
  Expr() = default;
  /// A C++ number is an Index or F64 literal, which takes the type of the operand that it meets.
  template <std::integral Integer>
  Expr(Integer value) : Expr(index_literal(static_cast<int64_t>(value))) {}  // NOLINT(*-explicit-*)
  Expr(double value);                                                        // NOLINT(*-explicit-*)
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  bool defined() const { return node_ != nullptr; }
  Op op() const;
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }
  const std::vector<Expr>& args() const;
  const Expr& arg(size_t position) const { return args()[position]; }
  /// The tensor of a Read, the opcode of a Fold, or the bits of a Const.
  int64_t attribute() const;
  /// Of a Var.
  const std::string& name() const;
  /// Of a Var that counts from 0 to below a symbolic extent; otherwise undefined.
  const Expr& extent() const;
  /// What is known of each lane's value.
  Interval bounds() const;
  /// Whether a Read or Load occurs in it.
  bool reads_memory() const;
  /// Depends on structure alone, so it is the same in every run.
  size_t hash() const;

  bool is_const() const { return op() == Op::Const; }
  /// The value of an integer or Bool constant, or of a float one.
  std::optional<int64_t> as_int() const;
  std::optional<double> as_float() const;
  /// Whether this is a constant of any type with this value.
  bool is(double value) const;

  bool operator==(const Expr& other) const { return node_ == other.node_; }

 private:
  static Expr index_literal(int64_t value);

  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op = Op::Const;
  Type type;
  std::vector<Expr> args;
  int64_t attribute = 0;
  std::string name;
  Expr extent;
  Interval bounds;
  bool reads_memory = false;
  size_t hash = 0;
};

inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline const std::vector<Expr>& Expr::args() const { return node_->args; }
inline int64_t Expr::attribute() const { return node_->attribute; }
inline const std::string& Expr::name() const { return node_->name; }
inline const Expr& Expr::extent() const { return node_->extent; }
inline Interval Expr::bounds() const { return node_->bounds; }
inline bool Expr::reads_memory() const { return node_->reads_memory; }
inline size_t Expr::hash() const { return node_->hash; }

/// Builds any node but a Const or Var, checking its types and simplifying it.
Expr make(Op op, Type type, std::vector<Expr> args, int64_t attribute = 0);

/// Constants, converted to `type` as by Cast. One of a vector type has the same value in each lane.
Expr int_const(Type type, int64_t value);
Expr float_const(Type type, double value);
inline Expr bool_const(bool value) { return int_const(DType::Bool, value ? 1 : 0); }
/// The extremes of a type: infinities for floats.
Expr lowest(Type type);
Expr highest(Type type);

/// Variables are the same if their names, types and bounds are. One with a single possible value is a Const.
Expr variable(std::string name, Type type, Interval bounds = {});
/// An Index variable from 0 to below `extent`.
Expr counter(std::string name, const Expr& extent);
/// A dimension that is known only at run time. Its variable is named `$name`, and so clashes with no other.
Expr symbol(std::string name, Interval bounds = {0, std::numeric_limits<int32_t>::max()});
inline bool is_symbol(const Expr& x) { return x.op() == Op::Var && x.name().starts_with('$'); }

// Operands have one type, except that literals adapt and scalars are broadcast to a vector's lanes.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator~(const Expr& a);
Expr operator<<(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr equal(const Expr& a, const Expr& b);
inline Expr not_equal(const Expr& a, const Expr& b) { return ~equal(a, b); }
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
/// a * b + c, with one rounding where the target has the instruction and two where it has not.
Expr fma(const Expr& a, const Expr& b, const Expr& c);
/// Any opcode whose operands and result have one type.
Expr apply(Op op, std::vector<Expr> operands);

inline Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Op::Sqrt, {x}); }
inline Expr floor(const Expr& x) { return apply(Op::Floor, {x}); }
inline Expr ceil(const Expr& x) { return apply(Op::Ceil, {x}); }
inline Expr round(const Expr& x) { return apply(Op::Round, {x}); }
inline Expr exp(const Expr& x) { return apply(Op::Exp, {x}); }
inline Expr log(const Expr& x) { return apply(Op::Log, {x}); }
inline Expr sigmoid(const Expr& x) { return apply(Op::Sigmoid, {x}); }
inline Expr tanh(const Expr& x) { return apply(Op::Tanh, {x}); }
inline Expr erf(const Expr& x) { return apply(Op::Erf, {x}); }
inline Expr sin(const Expr& x) { return apply(Op::Sin, {x}); }
inline Expr cos(const Expr& x) { return apply(Op::Cos, {x}); }
inline Expr pow(const Expr& x, const Expr& y) { return apply(Op::Pow, {x, y}); }
inline Expr doubling_high_mul(const Expr& a, const Expr& b) { return apply(Op::DoublingHighMul, {a, b}); }
inline Expr rounding_shift(const Expr& x, const Expr& bits) { return apply(Op::RoundingShift, {x, bits}); }

inline Expr cast(DType to, const Expr& x) { return make(Op::Cast, x.type().with(to), {x}); }
inline Expr bitcast(DType to, const Expr& x) { return make(Op::Bitcast, x.type().with(to), {x}); }
inline Expr saturating_cast(DType to, const Expr& x) {
  return make(Op::SaturatingCast, x.type().with(to), {x});
}

// For loops.
Expr load(const Expr& pointer, const Expr& index, int lanes = 1, const Expr& mask = bool_const(true));
Expr offset(const Expr& pointer, const Expr& elements);
Expr broadcast(const Expr& scalar, int lanes);
/// The Index vector 0, 1, 2, ...
Expr ramp(int lanes);
Expr fold_lanes(Op combine, const Expr& vector);
Expr shuffle(const Expr& a, const Expr& b, std::span<const int> lanes);

std::string to_string(const Expr& expr);

}  // namespace ingot::ir

template <>
struct std::hash<ingot::ir::Expr> {
  size_t operator()(const ingot::ir::Expr& expr) const { return expr.hash(); }
};
