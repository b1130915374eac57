#include "ops/window.h"

#include "ops/movement.h"

namespace ingot::ops {
namespace {

int rank_of(const Window& window) { return static_cast<int>(window.size()); }

/// How many taps of the window at `position` fall in [low, high).
Expr taps_within(const WindowAxis& axis, const Expr& position, const Expr& low, const Expr& high) {
  const Expr start = position * axis.stride - axis.pad_before;
  return min(ceil_div(high - start, axis.dilation), axis.size) - max(ceil_div(low - start, axis.dilation), 0);
}

void require_weights(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups) {
  require_rank(x, rank_of(window) + 2, "the input");
  require_rank(weights, x.rank(), "the weight tensor");
  require_shape(weights, join({{weights.dim(0)}, window_sizes(window), {weights.dim(-1)}}),
                "the weight tensor");
  if (groups < 1 || fixed(weights.dim(0), "the number of channels") % groups != 0) {
    refuse("{} channels cannot form {} groups", to_string(weights.dim(0)), groups);
  }
}

void require_channels(const Tensor& x, const Expr& channels) {
  require(x.graph(), equal(x.dim(-1), channels),
          fmt::format("the input has {} channels, but the weights are for {}", to_string(x.dim(-1)),
                      to_string(channels)));
}

/// A long sum of floats loses digits, so a large window is summed an axis at a time.
Tensor window_sums(const Tensor& x, const Window& window) {
  constexpr int64_t kLongestSum = 256;
  require_valid(window_sizes(window));
  if (ir::element_count(window_sizes(window)).attribute() <= kLongestSum) return pool(x, ir::Op::Add, window);
  Tensor sums = x;
  for (size_t k = 0; k < window.size(); ++k) {
    Window line(window.size());
    line[k] = window[k];
    sums = pool(sums, ir::Op::Add, line);
  }
  return sums;
}

}  // namespace

Shape window_sizes(const Window& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.emplace_back(axis.size);
  return sizes;
}

Shape window_positions(const Tensor& x, const Window& window) {
  require_rank(x, rank_of(window) + 2, "the input");
  require_valid(window_sizes(window));
  Shape shape = {x.dim(0)};
  for (int k = 1; const WindowAxis& axis : window) {
    const Expr& input = x.dim(k++);
    const Expr room = input + axis.pad_before + axis.pad_after - axis.span();
    Expr count = (axis.round_up ? ceil_div(room, axis.stride) : room / axis.stride) + 1;
    if (axis.round_up) count = min(count, ceil_div(input + axis.pad_before, axis.stride));
    require(x.graph(), count > 0,
            fmt::format("a window of {} does not fit a dimension of {}", axis.span(), to_string(input)));
    shape.push_back(count);
  }
  require_valid(shape);
  return shape;
}

Indices covered(const Window& window, const Indices& i, const Indices& tap, const Expr& channel) {
  Indices source = {i[0]};
  for (size_t k = 0; k < window.size(); ++k) {
    source.push_back(i[k + 1] * window[k].stride + tap[k] * window[k].dilation - window[k].pad_before);
  }
  source.push_back(channel);
  return source;
}

void WindowAxis::pad_evenly(const Expr& total, bool excess_after) {
  pad_before = excess_after ? total / 2 : total - total / 2;
  pad_after = total - pad_before;
}

void WindowAxis::pad_same(const Expr& input, bool excess_after) {
  pad_evenly(max((ceil_div(input, stride) - 1) * stride + span() - input, 0), excess_after);
}

Tensor convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups,
                   int padding) {
  require_weights(x, weights, window, groups);
  const Expr& group_inputs = weights.dim(-1);
  const Expr group_outputs = weights.dim(0) / groups;
  require_channels(x, group_inputs * groups);
  const Shape positions = window_positions(x, window);
  const Shape shape = join({positions, {weights.dim(0)}});
  require_valid(shape);
  const auto group = [&](const Indices& i) { return groups == 1 ? 0 : i[positions.size()]; };
  const Tensor sums = x.graph().contract(
      groups == 1 ? shape : join({positions, {groups, group_outputs}}), accumulator_for(x, weights),
      tail(weights.shape(), 1),
      [&](const Indices& i, const Indices& r) {
        return x.padded(covered(window, i, r, group(i) * group_inputs + r.back()),
                        ir::int_const(x.dtype(), padding));
      },
      [&](const Indices& i, const Indices& r) {
        return weights(join({{group(i) * group_outputs + i.back()}, r}));
      });
  return groups == 1 ? sums : x.graph().reshape(sums, shape);
}

Tensor transposed_convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups) {
  return transposed_convolution(x, weights, window, groups, [&](const Tensor& taps, const Window& phased) {
    return convolution(x, taps, phased, groups);
  });
}

// Outputs whose positions are equal modulo the stride (a phase) use the same taps of the weights. So this is
// an ordinary convolution with a set of output channels for each phase, which are then interleaved in space.
Tensor transposed_convolution(const Tensor& x, const Tensor& weights, const Window& window, int64_t groups,
                              const Convolve& convolve) {
  require_weights(x, weights, window, groups);
  require_channels(x, weights.dim(0));
  const int rank = rank_of(window);
  Window phased(rank);
  Shape strides;
  Shape shape = {x.dim(0)};
  for (int k = 0; k < rank; ++k) {
    const WindowAxis& axis = window[k];
    const Expr& input = x.dim(k + 1);
    require_valid({axis.span()});
    shape.push_back((input - 1) * axis.stride + axis.span() - axis.pad_before - axis.pad_after);
    require(x.graph(), shape.back() > 0, "the padding leaves no output");
    strides.emplace_back(axis.stride);
    phased[k].size = axis.stride == 1 ? axis.size : (axis.span() + axis.stride - 1) / axis.stride;
    phased[k].dilation = axis.stride == 1 ? axis.dilation : 1;
    phased[k].pad_before = phased[k].span() - 1 - axis.pad_before / axis.stride;
    phased[k].pad_after = (shape.back() - 1 + axis.pad_before) / axis.stride + 1 - input;
  }
  const Expr group_inputs = weights.dim(0) / groups;
  const Expr& group_outputs = weights.dim(-1);
  shape.push_back(group_outputs * groups);
  require_valid(shape);
  const Shape channels = join({{groups}, strides, {group_outputs}});
  const Shape taps = join({window_sizes(phased), {group_inputs}});
  require_valid(join({channels, taps}));

  const Expr zero = ir::int_const(weights.dtype(), 0);
  const Tensor phase_weights = x.graph().compute(join({channels, taps}), [&](const Indices& i) {
    Indices source = {i[0] * group_inputs + i.back()};
    Expr is_tap = ir::bool_const(true);
    for (int k = 0; k < rank; ++k) {
      const Expr reach = i[1 + k] + (phased[k].size - 1 - i[rank + 2 + k]) * phased[k].dilation * strides[k];
      source.push_back(reach / window[k].dilation);
      is_tap = is_tap & equal(reach % window[k].dilation, 0);
    }
    source.push_back(i[rank + 1]);
    return select(is_tap, weights.padded(source, zero), zero);
  });
  const Tensor phases = convolve(reshape(phase_weights, join({{ir::element_count(channels)}, taps})), phased);
  return x.graph().compute(shape, [&](Indices i) {
    Indices channel = {i.back() / group_outputs};
    for (int k = 0; k < rank; ++k) {
      const Expr position = i[k + 1] + window[k].pad_before % strides[k];
      channel.push_back(position % strides[k]);
      i[k + 1] = position / strides[k];
    }
    channel.push_back(i.back() % group_outputs);
    i.back() = ir::flatten(channel, channels);
    return phases(i);
  });
}

Tensor pool(const Tensor& x, ir::Op reducer, const Window& window, const Unary& prepare) {
  const Shape positions = window_positions(x, window);
  const Shape shape = join({positions, {x.dim(-1)}});
  require_valid(shape);
  return x.graph().reduce(shape, reducer, window_sizes(window), [&](const Indices& i, const Indices& r) {
    return prepare(x.padded(covered(window, i, r, i.back()), ir::identity_of(reducer, x.dtype())));
  });
}

Expr window_count(const Tensor& x, const Window& window, const Indices& position, bool count_padding) {
  Expr count = 1;
  for (int k = 0; k < rank_of(window); ++k) {
    const WindowAxis& axis = window[k];
    count = count * (count_padding
                         ? taps_within(axis, position[k], -axis.pad_before, x.dim(k + 1) + axis.pad_after)
                         : max(taps_within(axis, position[k], 0, x.dim(k + 1)), 1));
  }
  return count;
}

Tensor average_pool(const Tensor& x, const Window& window, bool count_padding) {
  const Tensor sums = window_sums(x, window);
  const Tensor shares = x.graph().compute(
      replaced(tail(sums.shape(), 1), rank_of(window), 1),
      [&](const Indices& i) { return 1 / ir::cast(x.dtype(), window_count(x, window, i, count_padding)); });
  return map(sums, shares, std::multiplies());
}

}  // namespace ingot::ops
