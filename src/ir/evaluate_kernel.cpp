// Each Expr has one cell, and is compiled once to the list of operations that fill it. A pointer's cell holds
// the number of a block of memory above a count of bytes, so that every access can be checked.
#include "ir/evaluate_kernel.h"

#include "ir/loops.h"
#include "ir/semantics.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

constexpr int kBlockShift = 48;
/// Shows up a body that reads what it has not written.
constexpr std::byte kUnwritten{0x55};

class LoopInterpreter {
 public:
  void set(const Expr& variable, Cell value) { cells_[variable] = value; }

  void point(const Expr& pointer, std::span<const std::byte> elements, std::byte* writable = nullptr) {
    set(pointer, std::ssize(blocks_) << kBlockShift);
    blocks_.push_back({elements, writable});
  }

  void run(const Block& block) {
    for (const Stmt& stmt : block) visit(stmt, *this);
  }

  void operator()(const Let& let) { set(let.variable, value_of(let.value)); }
  void operator()(const Assign& assign) { set(assign.variable, value_of(assign.value)); }
  void operator()(const If& branch) { run(value_of(branch.condition) != 0 ? branch.then : branch.otherwise); }

  void operator()(const Store& store) {
    if (value_of(store.mask) == 0) return;
    const DType dtype = store.value.dtype();
    const Cell value = value_of(store.value);
    const auto [block, at] = locate(value_of(store.pointer), value_of(store.index), dtype);
    INGOT_CHECK(block.writable != nullptr);
    store_cells(dtype, {&value, 1}, block.writable + at);
  }

  void operator()(const For& loop) {
    const Cell end = value_of(loop.end);
    for (Cell index = value_of(loop.begin); index < end && value_of(loop.condition) != 0;
         index += loop.step) {
      set(loop.variable, index);
      run(loop.body);
    }
  }

  void operator()(const Call& call) { refuse("the reference evaluator cannot call {}", call.function); }
  void operator()(const auto&) { bug("a kernel's body holds a statement of the host program"); }

 private:
  struct Memory {
    std::span<const std::byte> elements;
    std::byte* writable;
  };
  struct Instruction {
    Expr expr;
    std::array<const Cell*, 3> operands{};
    Cell* result = nullptr;
  };

  std::pair<Memory, Cell> locate(Cell pointer, Cell index, DType dtype) const {
    const Memory& block = blocks_.at(pointer >> kBlockShift);
    const Cell at = pointer % (Cell{1} << kBlockShift) + index * size_of(dtype);
    if (at < 0 || at + size_of(dtype) > std::ssize(block.elements)) bug("a kernel's body leaves its memory");
    return {block, at};
  }

  std::vector<Instruction> compile(const Expr& root) {
    std::vector<Instruction> code;
    for (const Expr& expr : subexpressions({root})) {
      if (expr.is_const()) set(expr, expr.attribute());
      if (expr.args().empty()) continue;
      Instruction& instruction = code.emplace_back(Instruction{expr, {}, &cells_[expr]});
      for (size_t k = 0; const Expr& arg : expr.args()) instruction.operands.at(k++) = &cells_.at(arg);
    }
    return code;
  }

  Cell value_of(const Expr& root) {
    if (root.is_const()) return root.attribute();
    auto code = code_.find(root);
    if (code == code_.end()) code = code_.emplace(root, compile(root)).first;
    for (const auto& [expr, operands, result] : code->second) {
      if (expr.op() == Op::Offset) {
        *result = *operands[0] + *operands[1] * size_of(expr.arg(0).dtype());
      } else if (expr.op() == Op::Load) {
        *result = *operands[2] == 0 ? 0 : element_at(*operands[0], *operands[1], expr.dtype());
      } else {
        compute_cells(expr.op(), expr.arg(0).dtype(), expr.dtype(), operands, {result, 1});
      }
    }
    return cells_.at(root);
  }

  Cell element_at(Cell pointer, Cell index, DType dtype) const {
    const auto [block, at] = locate(pointer, index, dtype);
    const Cell first = 0;
    Cell value = 0;
    load_cells(dtype, block.elements.subspan(at), &first, {&value, 1});
    return value;
  }

  std::vector<Memory> blocks_;
  std::unordered_map<Expr, Cell> cells_;
  std::unordered_map<Expr, std::vector<Instruction>> code_;
};

}  // namespace

Bytes evaluate_kernel(const Node& kernel, const std::vector<Bytes>& operands, const Bindings& symbols) {
  const auto value_of = [&](const Expr& size) { return extents_of({size}, symbols).front(); };
  std::vector<std::byte> output(value_of(element_count(kernel.shape)) * size_of(kernel.dtype), kUnwritten);
  std::vector<std::byte> scratch(value_of(kernel.scratch_bytes), kUnwritten);
  const std::vector<Expr>& parameters = kernel.body->parameters;
  const KernelFrame& frame = kernel_frame();

  LoopInterpreter interpreter;
  interpreter.point(parameters.front(), output, output.data());
  interpreter.point(frame.scratch, scratch, scratch.data());
  for (size_t k = 0; k < operands.size(); ++k) interpreter.point(parameters[k + 1], operands[k].view());
  for (const Expr& symbol : std::span(parameters).subspan(1 + operands.size()))
    interpreter.set(symbol, symbols.at(symbol).attribute());
  interpreter.set(frame.row_begin, 0);
  interpreter.set(frame.row_end, kernel.shape.empty() ? 1 : value_of(kernel.shape.front()));
  interpreter.run(kernel.body->body);
  return Bytes::own(std::move(output));
}

}  // namespace ingot::ir
