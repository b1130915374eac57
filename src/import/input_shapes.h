#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace ingot::import {

/// The sizes that `--input-shapes` allows a dimension: one, those up to a bound, or any.
class Extent {
 public:
  /// A size of 0 or less leaves it open.
  Extent(int64_t size = 0) : size_(std::max<int64_t>(size, 0)) {}  // NOLINT(*-explicit-*)
  static Extent up_to(int64_t bound);

  std::optional<int64_t> size() const { return size_ > 0 ? std::optional(size_) : std::nullopt; }
  ir::Interval allowed() const { return size_ > 0 ? ir::Interval{size_, size_} : ir::Interval{0, bound_}; }
  /// A number, or a symbol with this name.
  ir::Expr dimension(const std::string& name) const { return ir::symbol(name, allowed()); }

  bool operator==(const Extent&) const = default;

 private:
  int64_t size_;
  int64_t bound_ = std::numeric_limits<int32_t>::max();
};

/// "[1, ?, <=8]"
std::string to_string(const std::vector<Extent>& shape);

/// What `--input-shapes` gives, by input name.
using InputShapes = std::map<std::string, std::vector<Extent>>;

/// Where a name from `--input-shapes` is among the model's inputs. One that is not is refused.
size_t position_of_input(const std::string& name, const std::vector<std::string>& inputs);

}  // namespace ingot::import
