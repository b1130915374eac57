#pragma once

#include "kernels/generators.h"
#include "passes/analysis.h"
#include "passes/patches.h"

namespace ingot::kernels {

/// Copies the terms of a Contract's rows into patches in scratch: see passes/patches.h.
class PatchGatherer {
 public:
  PatchGatherer(const Context& context, const ir::Node& node, const passes::PatchLayout& layout,
                ir::Builder& builder);

  /// Whether a row's terms already lie in order in their tensor, with no padding.
  bool is_in_place() const;
  /// Points to the first of them.
  ir::Expr start_of(const ir::Indices& row) const;

  /// Fills patch `place` of `count` with the terms of the outputs `row`.
  void gather(const ir::Indices& row, const ir::Expr& patches, const ir::Expr& place, int64_t count);

 private:
  int64_t count_from(size_t axis) const;
  bool is_contiguous_from(size_t axis) const;
  bool is_inside_if_ends_are(size_t axis) const;
  ir::Expr at(const ir::Expr& expr, ir::Indices steps, bool last = false) const;
  /// That the terms after `steps` are all inside: what they have in common, and what their ends must meet.
  std::pair<ir::Expr, ir::Expr> conditions_from(const ir::Indices& steps) const;
  void gather_from(const ir::Indices& steps);
  void move_run(const ir::Indices& steps, bool is_padding);
  void put(const ir::Expr& value, const ir::Expr& place, ir::Block& stores) const;
  std::vector<int> move_widths() const;

  const Context& context_;
  const ir::Node& node_;
  const passes::PatchLayout& layout_;
  ir::Builder& builder_;
  passes::PaddedRead term_;
  // Of the patch that is being filled.
  ir::Indices row_;
  ir::Expr patch_;
  int64_t interleaved_ = 1;
};

}  // namespace ingot::kernels
