// An Expr becomes a list of instructions over registers of a thousand cells, one cell for each output
// element, so that the cost of dispatch vanishes.
#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/evaluate_kernel.h"
#include "ir/rewrite.h"
#include "ir/semantics.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

constexpr int64_t kBatch = 1024;

int64_t product_of(const std::vector<int64_t>& extents) {
  return std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

/// Moves a row-major position on by `count`, which does not pass the end of the innermost axis.
void advance(std::vector<int64_t>& position, const std::vector<int64_t>& extents, int64_t count) {
  for (size_t axis = position.size(); axis-- > 0; count = 1) {
    position[axis] += count;
    if (position[axis] < extents[axis]) return;
    position[axis] = 0;
  }
}

class Machine {
 public:
  struct Instruction {
    Expr expr;
    std::array<const Cell*, 3> operands{};
    Cell* result = nullptr;
    std::span<const std::byte> elements;  ///< of a Read
  };
  using Code = std::vector<Instruction>;

  Machine(const Graph& graph, const Values& values, const Bindings& symbols)
      : graph_(graph), values_(values), symbols_(symbols) {}

  std::vector<int64_t> extents(const Shape& shape) const { return extents_of(shape, symbols_); }

  Cell* register_of(const Expr& expr) {
    std::vector<Cell>& cells = registers_[expr];
    if (!cells.empty()) return cells.data();
    const Expr known = is_symbol(expr) ? symbols_.at(expr) : expr;
    cells.assign(kBatch, known.is_const() ? known.attribute() : 0);
    return cells.data();
  }

  /// Appends what `expr` needs and no earlier code has computed.
  void compile(const Expr& expr, Code& code) {
    if (expr.op() == Op::Const || expr.op() == Op::Var || registers_.contains(expr)) return;
    Instruction instruction{expr, {}, nullptr, {}};
    std::vector<Expr> operands = expr.args();
    if (expr.op() == Op::Read) {
      const Node& source = graph_[tensor_of(expr)];
      instruction.elements =
          (source.kind == NodeKind::Constant ? source.data : values_.at(tensor_of(expr))).view();
      operands = {flatten(operands, source.shape)};
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      compile(operands[i], code);
      instruction.operands.at(i) = register_of(operands[i]);
    }
    instruction.result = register_of(expr);
    code.push_back(std::move(instruction));
  }

  static void run(const Code& code, size_t count) {
    for (const auto& [expr, operands, result, elements] : code) {
      if (expr.op() == Op::Read) {
        load_cells(expr.dtype(), elements, operands[0], {result, count});
      } else {
        compute_cells(expr.op(), expr.arg(0).dtype(), expr.dtype(), operands, {result, count});
      }
    }
  }

 private:
  const Graph& graph_;
  const Values& values_;
  const Bindings& symbols_;
  std::unordered_map<Expr, std::vector<Cell>> registers_;
};

/// Fills the registers of a node's axes with successive output positions.
class Positions {
 public:
  Positions(Machine& machine, const Node& node) {
    const Indices axes = node.axes();
    const std::vector<int64_t> extents = machine.extents(node.shape);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (extents[axis] == 1) continue;  // its register stays 0
      extents_.push_back(extents[axis]);
      registers_.push_back(machine.register_of(axes[axis]));
    }
    position_.resize(extents_.size());
  }

  void fill(int64_t count) {
    for (int64_t done = 0; done < count && !registers_.empty();) {
      const int64_t run = std::min(count - done, extents_.back() - position_.back());
      for (size_t axis = 0; axis + 1 < registers_.size(); ++axis) {
        std::fill_n(registers_[axis] + done, run, position_[axis]);
      }
      Cell* innermost = registers_.back() + done;
      for (int64_t i = 0, first = position_.back(); i < run; ++i) innermost[i] = first + i;
      advance(position_, extents_, run);
      done += run;
    }
  }

 private:
  std::vector<int64_t> extents_;
  std::vector<int64_t> position_;
  std::vector<Cell*> registers_;
};

/// Fills the accumulator's register. Floats are accumulated in double, as befits a reference.
class Reduction {
 public:
  Reduction(Machine& machine, const Node& node)
      : node_(node),
        extents_(machine.extents(node.reduction)),
        steps_(product_of(extents_)),
        wide_(is_float(node.accumulator_type) ? DType::F64 : node.accumulator_type),
        accumulator_(machine.register_of(node.accumulator())) {
    const Expr summand = node.summand();
    machine.compile(summand, code_);
    summand_ = machine.register_of(summand);
    for (const Expr& axis : node.reduction_axes()) axes_.push_back(machine.register_of(axis));
  }

  void run(size_t count) const {
    const std::span<Cell> total(accumulator_, count);
    std::ranges::fill(total, identity_of(node_.reducer, wide_).attribute());
    std::vector<int64_t> position(extents_.size());
    for (int64_t step = 0; step < steps_; ++step) {
      for (size_t axis = 0; axis < axes_.size(); ++axis) std::fill_n(axes_[axis], count, position[axis]);
      Machine::run(code_, count);
      compute_cells(node_.reducer, wide_, wide_, {accumulator_, summand_}, total);
      advance(position, extents_, 1);
    }
    compute_cells(Op::Cast, wide_, node_.accumulator_type, {accumulator_}, total);
  }

 private:
  const Node& node_;
  std::vector<int64_t> extents_;
  int64_t steps_;
  DType wide_;
  Cell* accumulator_;
  const Cell* summand_ = nullptr;
  std::vector<Cell*> axes_;
  Machine::Code code_;
};

}  // namespace

std::vector<int64_t> extents_of(const Shape& shape, const Bindings& symbols) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Expr& dimension : shape) {
    const Expr size = dimension.is_const() ? dimension : substitute(dimension, symbols);
    if (!size.is_const()) bug("cannot evaluate the symbolic shape {}", to_string(shape));
    extents.push_back(std::max<int64_t>(size.attribute(), 0));
  }
  return extents;
}

Bytes evaluate_node(const Graph& graph, const Node& node, const Values& values, const Bindings& symbols) {
  if (node.kind == NodeKind::Constant) return node.data;
  std::vector<Bytes> operands;
  operands.reserve(node.operands.size());
  for (const TensorId id : node.operands)
    operands.push_back(graph[id].kind == NodeKind::Constant ? graph[id].data : values.at(id));
  if (node.kind == NodeKind::Reshape) return operands.front();
  if (node.kind == NodeKind::Kernel) return evaluate_kernel(node, operands, symbols);
  const int64_t total = product_of(extents_of(node.shape, symbols));
  if (total == 0) return {};

  Machine machine(graph, values, symbols);
  Positions positions(machine, node);
  std::optional<Reduction> reduction;
  if (node.reduces() && !element_count(node.reduction).is(0)) reduction.emplace(machine, node);
  Expr value = node.kind == NodeKind::Concat ? element_of(graph, node, node.axes()) : node.value;
  if (node.reduces() && !reduction) {
    value = substitute(value, {{node.accumulator(), identity_of(node.reducer, node.accumulator_type)}});
  }
  Machine::Code code;
  machine.compile(value, code);

  const size_t bytes = total * size_of(node.dtype);
  const auto result = std::make_shared_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
  for (int64_t first = 0; first < total; first += kBatch) {
    const int64_t count = std::min(kBatch, total - first);
    positions.fill(count);
    if (reduction) reduction->run(count);
    Machine::run(code, count);
    store_cells(node.dtype, {machine.register_of(value), static_cast<size_t>(count)},
                result.get() + first * size_of(node.dtype));
  }
  return {result, {result.get(), bytes}};
}

Expr constant_element(const Node& constant, int64_t position) {
  Cell cell = 0;
  load_cells(constant.dtype, constant.data.view(), &position, {&cell, 1});
  return is_float(constant.dtype) ? float_const(constant.dtype, std::bit_cast<double>(cell))
                                  : int_const(constant.dtype, cell);
}

}  // namespace ingot::ir
