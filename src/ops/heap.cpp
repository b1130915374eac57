#include "ops/heap.h"

#include "ops/scalar.h"

namespace ingot::ops {
namespace {

Expr precedes(const Heap::Entry& a, const Heap::Entry& b) {
  return (a.key < b.key) | (equal(a.key, b.key) & (a.tag < b.tag));
}

}  // namespace

Expr sort_key(const Expr& x) {
  const int bytes = ir::size_of(x.dtype());
  const DType type = bytes == 8 ? DType::I64 : DType::I32;
  if (is_half(x.dtype())) return sort_key(ir::cast(DType::F32, x));
  if (is_unsigned(x.dtype()) && bytes >= 4) return ir::cast(type, x) ^ ir::lowest(type);
  if (!is_float(x.dtype())) return ir::cast(type, x);
  const Expr bits = bitcast(type, x);
  return select(is_nan(x), ir::highest(type), select(bits < 0, ir::lowest(type) - bits, bits));
}

Heap::Heap(ir::KernelBuilder& builder, DType key_type, const Expr& capacity, const Expr& row)
    : builder_(builder),
      keys_(builder.scratch(key_type, {builder.output().shape.front(), capacity}).row(row)),
      tags_(builder.scratch(DType::I32, {builder.output().shape.front(), capacity}).row(row)) {}

void Heap::put(const Expr& place, const Entry& entry) {
  builder_.store(keys_, {place}, entry.key);
  builder_.store(tags_, {place}, entry.tag);
}

void Heap::arrange(const Expr& size) {
  builder_.range("parent", 0, size / 2, [&](const Expr& done) {
    const Expr place = size / 2 - 1 - done;
    sink(place, at(place), size);
  });
}

Expr Heap::pop(const Expr& size) {
  Expr least = builder_.let("least", at(0).tag);
  replace_least(at(size - 1), size - 1);
  return least;
}

void Heap::sink(const Expr& place, const Entry& entry, const Expr& size) {
  const Entry held{builder_.let("key", entry.key), builder_.let("tag", entry.tag)};
  const Expr hole = builder_.mutable_variable("hole", place);
  const Expr sinking = builder_.mutable_variable("sinking", ir::bool_const(true));
  builder_.repeat_while(sinking & (2 * hole + 1 < size), size, [&] {
    const Expr left = builder_.let("left", 2 * hole + 1);
    const Expr right = builder_.let("right", min(left + 1, size - 1));
    const Expr child = builder_.let("child", select(precedes(at(right), at(left)), right, left));
    builder_.assign(sinking, precedes(at(child), held));
    builder_.branch(sinking, [&] {
      put(hole, at(child));
      builder_.assign(hole, child);
    });
  });
  put(hole, held);
}

}  // namespace ingot::ops
