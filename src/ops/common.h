// What all operators share. They refuse bad operands with a UserError, to which the importer adds the file
// and the node. Those that do arithmetic take no 16-bit floats: see `widened`.
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "support/error.h"

namespace ingot::ops {

using ir::DType;
using ir::Expr;
using ir::Indices;
using ir::Shape;
using ir::Tensor;

/// Distinct axes, counted from 0.
using Axes = std::vector<int>;

/// Within these limits, the product of two dimensions and the bytes of a tensor fit in 64 bits.
constexpr int64_t kMaxDimension = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxElements = int64_t{1} << 40;
constexpr int kMaxRank = 16;
/// Lists of sizes, axes and indices are worked out at compile time up to this length.
constexpr int64_t kMaxKnownElements = 1 << 16;

/// The model is valid, but uses something that ingot lacks.
class Unsupported : public UserError {
 public:
  using UserError::UserError;
};

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> feature, Args&&... args) {
  throw Unsupported(fmt::format(feature, std::forward<Args>(args)...) + " is not supported");
}

/// Refuses the model if a condition is false, and checks it at run time if it is not yet known. From then on
/// it is a fact.
void require(ir::Graph& graph, const Expr& condition, std::string_view complaint);
/// Fails the run, naming the current layer, unless a scalar Bool tensor is true.
void check_at_run_time(const Tensor& condition, std::string_view complaint);
/// Refuses negative dimensions, and shapes past the limits above.
void require_valid(const Shape& shape);
void require_rank(const Tensor& x, int rank, std::string_view role);
void require_min_rank(const Tensor& x, int rank, std::string_view role);
void require_shape(const Tensor& x, const Shape& shape, std::string_view role);
void require_same_type(const std::vector<Tensor>& operands);
/// The type in which products are summed: int32 for an 8-bit `x`, int64 for a 16-bit one, and otherwise the
/// common type.
DType accumulator_for(const Tensor& x, const Tensor& weights);
/// The size of a dimension that has to be static.
int64_t fixed(const Expr& dimension, std::string_view role);

/// Negative axes count from the end.
int to_axis(int64_t axis, int rank);
Axes to_axes(const std::vector<int64_t>& axes, int rank);
Axes axis_range(int begin, int end);
bool has_axis(const Axes& axes, int axis);

/// A product of dimensions over another, with their common factors cancelled.
struct Fraction {
  Expr numerator = 1;
  Expr denominator = 1;
};
Fraction ratio_of(const Shape& above, const Shape& below);

/// Parts of shapes and of lists of indices.
Indices part(const Indices& list, int begin, int end);
Indices tail(const Indices& list, int begin);
Indices join(std::initializer_list<Indices> lists);
Indices replaced(Indices list, int position, const Expr& value);

}  // namespace ingot::ops
