// A binary heap inside a Kernel's body, and the keys by which elements are ordered.
#pragma once

#include "ir/kernel_builder.h"
#include "ops/common.h"

namespace ingot::ops {

/// An int32 or int64 that is ordered as `x` is. Both zeros are equal, and NaN is above all else.
Expr sort_key(const Expr& x);

/// The least entry is at place 0. Entries are ordered by their keys, and then by their tags.
class Heap {
 public:
  struct Entry {
    Expr key;
    Expr tag;  ///< int32
  };

  /// The heap of one row of the kernel's output.
  Heap(ir::KernelBuilder& builder, DType key_type, const Expr& capacity, const Expr& row);

  Entry at(const Expr& place) const { return {keys_({place}), tags_({place})}; }
  void put(const Expr& place, const Entry& entry);
  /// Makes a heap of the first `size` entries, in linear time.
  void arrange(const Expr& size);
  /// Drops the least entry, and adds another.
  void replace_least(const Entry& entry, const Expr& size) { sink(0, entry, size); }
  /// Drops the least entry and returns its tag.
  Expr pop(const Expr& size);

 private:
  void sink(const Expr& place, const Entry& entry, const Expr& size);

  ir::KernelBuilder& builder_;
  ir::Cells keys_;
  ir::Cells tags_;
};

}  // namespace ingot::ops
