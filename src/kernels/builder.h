#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/loops.h"

namespace ingot::kernels {

/// Appends statements to the block that is open, and gives each variable a name of its own.
class Builder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const ir::Expr&)>;

  void add(ir::Stmt stmt) { block_.push_back(std::move(stmt)); }
  /// Adds Assigns and Stores, none of which reads what another writes, and names the values that they share.
  void add_together(ir::Block statements);

  ir::Expr let(const std::string& name, const ir::Expr& value);
  /// Names an Index that is known to be from 0 to below `extent`, so that the simplifier knows it too.
  ir::Expr let_below(const std::string& name, const ir::Expr& value, const ir::Expr& extent);
  ir::Expr mutable_variable(const std::string& name, const ir::Expr& initial);

  /// From `begin` to below `end`, which lie within 0 to `extent`.
  void loop(const std::string& name, const ir::Expr& begin, const ir::Expr& end, const ir::Expr& extent,
            const LoopBody& body);
  /// Over all indices of `extents`, in row-major order.
  void loops(const std::string& name, const std::vector<ir::Expr>& extents,
             const std::function<void(const std::vector<ir::Expr>&)>& body);
  void branch(const ir::Expr& condition, const Body& then, const Body& otherwise = [] {});

  ir::Block finish() { return std::move(block_); }

 private:
  std::string fresh(const std::string& name) { return name + std::to_string(names_++); }
  ir::Block nested(const Body& body);

  ir::Block block_;
  int names_ = 0;
};

}  // namespace ingot::kernels
