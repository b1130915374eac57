#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "ir/loops.h"

namespace ingot::ir {

/// Appends statements to the block that is open, and gives each variable a name of its own.
class Builder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Expr&)>;

  void add(Stmt stmt) { block_.push_back(std::move(stmt)); }
  /// Adds Assigns and Stores, none of which loads what another stores, and names the values that they share.
  void add_together(Block statements);

  /// The value as it is now, whatever is assigned or stored later.
  Expr let(const std::string& name, const Expr& value);
  /// Names an Index that is known to be from 0 to below `extent`, so that the simplifier knows it too.
  Expr let_below(const std::string& name, const Expr& value, const Expr& extent);
  Expr mutable_variable(const std::string& name, const Expr& initial);

  /// From `begin` to below `end`, which lie within 0 to `extent`.
  void loop(const std::string& name, const Expr& begin, const Expr& end, const Expr& extent,
            const LoopBody& body);
  /// Over all indices of `extents`, in row-major order.
  void loops(const std::string& name, const std::vector<Expr>& extents,
             const std::function<void(const std::vector<Expr>&)>& body);
  /// At most `most` times.
  void repeat_while(const Expr& condition, const Expr& most, const Body& body);
  void branch(const Expr& condition, const Body& then, const Body& otherwise = [] {});

  Block finish() { return std::move(block_); }

 private:
  std::string fresh(const std::string& name) { return name + std::to_string(names_++); }
  Block nested(const Body& body);

  Block block_;
  std::unordered_set<Expr> mutables_;
  int names_ = 0;
};

}  // namespace ingot::ir
