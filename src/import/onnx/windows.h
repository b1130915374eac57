// The attributes that say how a window moves.
#pragma once

#include "import/onnx/node.h"
#include "ops/window.h"

namespace ingot::import::onnx {

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };
AutoPad auto_pad_of(Node& node);
inline bool is_same(AutoPad mode) { return mode == AutoPad::SameUpper || mode == AutoPad::SameLower; }

/// A list of `count` values that are no less than `least`, which is also their default.
Integers per_axis(Node& node, const std::string& name, size_t count, int64_t least);
/// The sizes of the window of weights that are [outputs, inputs, window...].
Integers kernel_of(Node& node, const Tensor& weights);

/// With the padding of `pads`, which an `auto_pad` overrides.
ops::Window explicit_window(Node& node, const Integers& sizes);
/// These two are for a channels-last `x`.
ops::Window window_over(Node& node, const Tensor& x, const Integers& sizes);
ops::Window convolution_window(Node& node, const Tensor& x, const Tensor& weights);

}  // namespace ingot::import::onnx
