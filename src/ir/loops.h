// Loops: what kernels and the host program are lowered to, and what emitters spell.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace ingot::ir {

/// The attribute of a Load from a table of this many bytes, any of which it may touch. The legaliser can turn
/// it into a Shuffle of the table by a vector of indices.
constexpr int kByteTable = 256;

struct Stmt;
using Block = std::vector<Stmt>;

/// Names a value for the rest of the block. Only a mutable one may be the target of an Assign.
struct Let {
  Expr variable;
  Expr value;
  bool is_mutable = false;
};

struct Assign {
  Expr variable;
  Expr value;
};

/// The mirror of a Load: consecutive lanes at a scalar index, a scatter at a vector one.
struct Store {
  Expr pointer;
  Expr index;
  Expr value;
  Expr mask;
};

/// A hint that memory, which need not exist, will be read before long.
struct Prefetch {
  Expr pointer;
};

/// The inner loop of an integer Contract on a Cortex-M, which C compilers cannot keep in registers. It sets
/// `totals` to the sums of `steps` steps of products, and moves its pointers past what it has read. All but
/// `end` are mutable variables; passes/patches.h has the layouts.
struct DotLoop {
  std::vector<Expr> totals;  ///< row-major scalars for `smlad`, or a vector for each row for `vmladava`
  std::vector<Expr> terms;   ///< one pointer for each row, or one to rows that are interleaved
  Expr weights;
  Expr end;  ///< where the first of `terms` stops
  int64_t rows = 1;
  int64_t steps = 1;
  int64_t unroll = 1;   ///< the most steps between two tests of `end`
  bool paired = false;  ///< whether each weight stands for two channels
};

struct For {
  Expr variable;
  Expr begin;
  Expr end;
  int64_t step = 1;
  Block body;
  Expr condition = bool_const(true);  ///< is tested before each iteration, and ends the loop if false
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;
};

/// The rows and channels of a kernel's output, and how threads may share them: see `ingot_split`.
struct Split {
  Expr rows = 1;
  int64_t row_granule = 1;
  Expr channels = 1;
  int64_t channel_granule = 1;
  bool by_channels = false;
  int64_t max_threads = 1;
};

/// Runs a kernel over all of its rows and channels: the parallel loop of the host program.
struct Launch {
  int step = 0;
  std::string kernel;
  std::vector<Expr> arguments;
  Split split;
};

/// Points a mutable variable at a block of the runtime's memory: see `reserve` in ingot/abi.h. If there is
/// not enough, the host program ends as for an Assert.
struct Reserve {
  Expr variable;
  int slot = 0;
  Expr bytes;
  int error = 0;
};

/// Ends the host program with status `1 + error` unless the condition holds.
struct Assert {
  Expr condition;
  int error = 0;
};

/// Calls a C function of the form that docs/offloading.md gives. It is the whole body of a kernel.
struct Call {
  struct Array {
    Expr pointer;  ///< undefined for an input that is left out
    std::vector<Expr> shape;
  };
  std::string function;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  Expr failed;  ///< if defined, points to an integer that becomes 0 if the function returns 0, and else 1
};

struct Stmt : std::variant<Let, Assign, Store, Prefetch, DotLoop, For, If, Launch, Reserve, Assert, Call> {
  using variant::variant;
};

/// The rectangle that one call of a kernel computes, and its private memory. They follow its parameters.
struct KernelFrame {
  Expr scratch;  ///< points to bytes
  Expr row_begin;
  Expr row_end;
  Expr channel_begin;
  Expr channel_end;
};
const KernelFrame& kernel_frame();

struct Function {
  std::string name;
  std::vector<Expr> parameters;  ///< pointers, then the symbols that it needs
  Block body;
  /// For C, if `body` needs a core's own instructions: the same work in scalars, over the whole output.
  Block portable;
};

struct Program {
  std::vector<Function> kernels;
  /// Its parameters point to each input, each output, and then the bytes of the weights and the workspace:
  /// one pool of each, or in C any number.
  Function host;
  int input_count = 0;
  int output_count = 0;
  Expr dimensions;  ///< points to those of ingot/abi.h, if any shape is open
  Expr state;       ///< points to the bytes of the state, if there is any
};

/// The Exprs that a statement itself evaluates, and the blocks directly inside it.
std::vector<Expr*> operands_of(Stmt& stmt);
std::vector<Block*> blocks_of(Stmt& stmt);
/// Replaces the operands of every statement.
void transform(Block& block, const std::function<Expr(const Expr&)>& change);

std::string to_string(const Function& function);
std::string to_string(const Program& program);
/// Throws InternalError unless types agree and each variable is defined where it is used.
void verify(const Program& program);

/// Lets `std::visit` take a list of lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class Visitor>
decltype(auto) visit(const Stmt& stmt, Visitor&& visitor) {
  return std::visit(std::forward<Visitor>(visitor), static_cast<const Stmt::variant&>(stmt));
}
template <class Visitor>
decltype(auto) visit(Stmt& stmt, Visitor&& visitor) {
  return std::visit(std::forward<Visitor>(visitor), static_cast<Stmt::variant&>(stmt));
}

}  // namespace ingot::ir
