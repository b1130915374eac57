// Tensors that are linear in integer codes, as dequantised ones are. A form is followed through views,
// padding, Concats, sums, scaling and clamping, so that a layer or a quantiser further on can read the codes
// instead.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "passes/coefficients.h"

namespace ingot::passes {

/// (code - zero) * factor. The code is 8-bit or int32, the zero is int32, and the factor is float32.
struct Term {
  ir::Expr code;
  ir::Expr zero = ir::int_const(ir::DType::I32, 0);
  ir::Expr factor = ir::float_const(ir::DType::F32, 1);

  bool is_8_bit() const { return size_of(code.dtype()) == 1; }
  ir::Expr centered() const { return cast(ir::DType::I32, code) - zero; }
};

/// clamp(the sum of the terms + offset, low, high). The offset is known, and the limits are literals.
struct LinearForm {
  std::vector<Term> terms;
  ir::Expr offset = ir::float_const(ir::DType::F32, 0);
  ir::Expr low = ir::lowest(ir::DType::F32);
  ir::Expr high = ir::highest(ir::DType::F32);

  bool is_clamped() const { return low != ir::lowest(low.type()) || high != ir::highest(high.type()); }
};

class LinearForms {
 public:
  LinearForms(ir::Graph& graph, const Coefficients& coefficients)
      : graph_(graph), coefficients_(coefficients) {}

  /// Finds the form of a tensor, if it has one. Its sources come first.
  void derive(ir::TensorId id);
  void define(ir::TensorId id, LinearForm form) { tensors_[id] = std::move(form); }
  bool has(ir::TensorId id) const { return tensors_.contains(id); }

  const std::optional<LinearForm>& of(const ir::Expr& value);
  /// The form, if it is one 8-bit term and nothing more.
  std::optional<Term> codes_of(const ir::Expr& value);

 private:
  std::optional<LinearForm> analyze(const ir::Expr& value);
  std::optional<LinearForm> of_read(const ir::Expr& read) const;
  std::optional<LinearForm> of_integer_difference(const ir::Expr& value);
  std::optional<LinearForm> of_sum(const ir::Expr& value);
  std::optional<LinearForm> of_product(const ir::Expr& value);
  std::optional<LinearForm> of_limit(const ir::Expr& value);
  std::optional<LinearForm> of_padding(const ir::Expr& value);
  std::optional<LinearForm> of_concat(const ir::Node& concat);
  std::optional<LinearForm> scaled(LinearForm form, ir::Op op, const ir::Expr& by) const;

  ir::Graph& graph_;
  const Coefficients& coefficients_;
  std::unordered_map<ir::TensorId, LinearForm> tensors_;  ///< in terms of their own axes
  std::unordered_map<ir::Expr, std::optional<LinearForm>> values_;
};

}  // namespace ingot::passes
