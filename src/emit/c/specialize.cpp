#include "emit/c/specialize.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace ingot::emit::c {
namespace {

using ir::Block;
using ir::Expr;
using Variables = std::unordered_set<Expr>;

void propagate(Block& block, ir::Bindings known) {
  Block kept;
  for (ir::Stmt& stmt : block) {
    for (Expr* operand : operands_of(stmt)) *operand = substitute(*operand, known);
    if (const auto* let = std::get_if<ir::Let>(&stmt)) {
      known.erase(let->variable);
      if (!let->is_mutable && let->value.is_const()) known[let->variable] = let->value;
    } else if (auto* loop = std::get_if<ir::For>(&stmt)) {
      if ((loop->begin < loop->end).is(0)) continue;
      ir::Bindings inner = known;
      inner.erase(loop->variable);
      propagate(loop->body, std::move(inner));
    } else if (auto* branch = std::get_if<ir::If>(&stmt)) {
      if (branch->condition.is(0)) *branch = {ir::bool_const(true), std::move(branch->otherwise), {}};
      if (branch->condition.is(1)) branch->otherwise.clear();
      for (Block* inner : blocks_of(stmt)) propagate(*inner, known);
    } else if (const auto* store = std::get_if<ir::Store>(&stmt); store != nullptr && store->mask.is(0)) {
      continue;
    }
    kept.push_back(std::move(stmt));
  }
  block = std::move(kept);
}

/// Returns the variables from outside the block that it uses.
Variables remove_unused(Block& block) {
  Variables used;
  Block kept;
  for (ir::Stmt& stmt : block | std::views::reverse) {
    const std::vector<Block*> inner_blocks = blocks_of(stmt);
    for (Block* inner : inner_blocks) {
      Variables inside = remove_unused(*inner);
      if (const auto* loop = std::get_if<ir::For>(&stmt)) inside.erase(loop->variable);
      used.merge(inside);
    }
    if (!inner_blocks.empty() && std::ranges::all_of(inner_blocks, &Block::empty)) continue;
    if (std::holds_alternative<ir::Prefetch>(stmt)) continue;
    if (const auto* let = std::get_if<ir::Let>(&stmt); let != nullptr && used.erase(let->variable) == 0)
      continue;
    if (const auto* assign = std::get_if<ir::Assign>(&stmt)) used.insert(assign->variable);
    for (const Expr* operand : operands_of(stmt)) {
      for (const Expr& variable : find_all(ir::Op::Var, {*operand})) used.insert(variable);
    }
    kept.push_back(std::move(stmt));
  }
  std::ranges::reverse(kept);
  block = std::move(kept);
  return used;
}

}  // namespace

void specialize(Block& block, const ir::Bindings& known) {
  propagate(block, known);
  remove_unused(block);
}

}  // namespace ingot::emit::c
