#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "ir/expr.h"

namespace ingot::emit {

/// Spells Exprs as LLVM instructions at the builder's position.
///
/// A Bool is an i1, and a byte in memory. A 16-bit float is an i16. An Index is an i64, but a vector of them
/// has 32-bit lanes where its bounds allow.
class ValueEmitter {
 public:
  explicit ValueEmitter(llvm::IRBuilder<>& builder) : builder_(builder) {}

  llvm::Type* type_of(const ir::Expr& expr) const;
  void bind(const ir::Expr& variable, llvm::Value* value);
  /// Makes a variable that lives in a stack slot until LLVM promotes it.
  void bind_mutable(const ir::Expr& variable, llvm::Value* initial);
  void assign(const ir::Expr& variable, llvm::Value* value);

  /// Values are shared within a statement only, since the next may change what they read.
  void begin_statement() { computed_.clear(); }
  llvm::Value* emit(const ir::Expr& expr);
  void store(const ir::Expr& pointer, const ir::Expr& index, const ir::Expr& value, const ir::Expr& mask);
  llvm::BasicBlock* new_block();
  llvm::AllocaInst* stack_slot(llvm::Type* type);

 private:
  bool is_aarch64() const;
  llvm::Type* element_type(ir::DType dtype) const;
  llvm::Type* stored_type(ir::Type type) const;
  llvm::Value* compute(const ir::Expr& expr);
  llvm::Value* constant(const ir::Expr& expr);
  llvm::Value* lanewise(const ir::Expr& expr);
  llvm::Value* combine(ir::Op op, ir::DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* combine_floats(ir::Op op, llvm::Value* a, llvm::Value* b);
  llvm::Value* divide_indices(const ir::Expr& expr, llvm::Value* a, llvm::Value* b);
  llvm::Value* convert(const ir::Expr& expr);
  llvm::Value* round_to_bfloat16(llvm::Value* singles, int lanes);
  llvm::Value* address(const ir::Expr& pointer, const ir::Expr& index);
  llvm::Value* lane_mask(const ir::Expr& mask, int lanes);
  llvm::Value* load(const ir::Expr& expr);
  llvm::Value* look_up(const ir::Expr& expr);
  llvm::Value* dot(const ir::Expr& expr);
  llvm::Value* fold(const ir::Expr& expr);

  llvm::IRBuilder<>& builder_;
  std::unordered_map<ir::Expr, llvm::Value*> variables_;
  std::unordered_map<ir::Expr, llvm::AllocaInst*> slots_;
  std::unordered_map<ir::Expr, llvm::Value*> computed_;
};

}  // namespace ingot::emit
