#include "emit/c/vectors.h"

#include <algorithm>
#include <unordered_set>

#include "emit/c/helium.h"
#include "support/error.h"

namespace ingot::emit::c {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;

using Result = std::optional<Spelling>;

bool is_word(ir::Type type) {
  return !is_float(type.dtype) && type.dtype != DType::Index && size_of(type.dtype) * type.lanes == 4;
}

Result spell_word(const Expr& expr, Prelude& prelude) {
  if (!is_word(expr.type())) return {};
  if (expr.is_const()) {
    const uint32_t lane = expr.lanes() == 2 ? 0xffff : 0xff;
    return Spelling{fmt::format("{:#x}u", (static_cast<uint32_t>(expr.attribute()) & lane) * (~0U / lane)),
                    {}};
  }
  if (expr.op() == Op::Load && expr.arg(2).is(1) && !expr.arg(1).type().is_vector())
    return Spelling{prelude.function("load_word", DType::U32) + "({0})", {offset(expr.arg(0), expr.arg(1))}};
  if (expr.op() != Op::Cast || expr.arg(0).op() != Op::Shuffle || !prelude.target().has("dsp")) return {};
  const Expr& bytes = expr.arg(0);
  const int64_t first = bytes.arg(2).attribute();
  if (first > 1 || !bytes.arg(3).is(static_cast<double>(first + 2))) return {};
  return Spelling{prelude.function(first == 0 ? "even_bytes" : "odd_bytes", bytes.dtype()) + "({0})",
                  {bytes.arg(0)}};
}

bool can_spell(const std::vector<Expr>& exprs, Prelude& prelude, std::unordered_set<Expr>& seen) {
  return std::ranges::all_of(exprs, [&](const Expr& expr) {
    if (!seen.insert(expr).second) return true;
    if (expr.op() == Op::Var)
      return !expr.type().is_vector() || vector_type(expr.type(), prelude).has_value();
    if (!involves_vectors(expr)) return can_spell(expr.args(), prelude, seen);
    const Result spelling = spell_vector(expr, prelude);
    return spelling && can_spell(spelling->operands, prelude, seen);
  });
}

}  // namespace

std::optional<std::string> vector_type(ir::Type type, Prelude& prelude) {
  if (!prelude.target().has("mve")) return is_word(type) ? std::optional("uint32_t") : std::nullopt;
  return helium_type(type, prelude);
}

Result spell_vector(const Expr& expr, Prelude& prelude) {
  return prelude.target().has("mve") ? spell_helium(expr, prelude) : spell_word(expr, prelude);
}

Result spell_vector(const ir::Store& store, Prelude& prelude) {
  if (store.index.type().is_vector()) return {};
  if (prelude.target().has("mve")) return spell_helium(store, prelude);
  if (!is_word(store.value.type()) || !store.mask.is(1)) return {};
  return Spelling{prelude.function("store_word", DType::U32) + "({0}, {1})",
                  {offset(store.pointer, store.index), store.value}};
}

bool can_spell(ir::Block block, const target::Target& target) {
  Prelude prelude(target);
  std::unordered_set<Expr> seen;
  return std::ranges::all_of(block, [&](ir::Stmt& stmt) {
    std::vector<Expr> operands;
    for (const Expr* operand : operands_of(stmt)) operands.push_back(*operand);
    if (const auto* store = std::get_if<ir::Store>(&stmt);
        store != nullptr && store->value.type().is_vector()) {
      const Result spelling = spell_vector(*store, prelude);
      if (!spelling) return false;
      operands = spelling->operands;
    }
    return can_spell(operands, prelude, seen) && std::ranges::all_of(blocks_of(stmt), [&](ir::Block* inner) {
             return can_spell(std::move(*inner), target);
           });
  });
}

bool involves_vectors(const Expr& expr) {
  const auto is_vector = [](const Expr& x) { return x.type().is_vector(); };
  return is_vector(expr) || std::ranges::any_of(expr.args(), is_vector);
}

std::optional<int> saturated_bits(const Expr& expr) {
  if (expr.dtype() != DType::I32 || expr.op() != Op::Min || expr.arg(0).op() != Op::Max) return {};
  for (const DType dtype : {DType::I8, DType::I16}) {
    const ir::Interval range = range_of(dtype);
    if (expr.arg(1).as_int() == range.max && expr.arg(0).arg(1).as_int() == range.min)
      return 8 * size_of(dtype);
  }
  return {};
}

}  // namespace ingot::emit::c
