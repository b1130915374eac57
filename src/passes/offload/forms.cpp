// A Contract does not say which operator it came from, so its form is read off its indices. An output axis is
// a row, a channel or a group, as the term, the weight or both depend on it. An index of the term that holds
// both a row and an axis of the reduction is a window.
#include "passes/offload/forms.h"

#include <algorithm>

#include "ir/polynomial.h"
#include "passes/analysis.h"

namespace ingot::passes::offload {
namespace {

using namespace ir;

struct Roles {
  explicit Roles(const Node& node) : depth{node.reduction_axes(), node.reduction} {
    for (size_t k = 0; const Expr& axis : node.axes()) {
      const Expr& extent = node.shape[k++];
      if (axis.is_const()) continue;
      Axes& weighted = contains(node.term, axis) ? groups : channels;
      (contains(node.weight, axis) ? weighted : rows).add(axis, extent);
    }
  }

  Axes rows;
  Axes groups;
  Axes channels;
  Axes depth;
};

/// The source's index number `position` is `row * stride + tap * dilation + offset`.
struct Window {
  size_t position = 0;
  Expr row;
  Expr tap;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t offset = 0;
  int64_t first = 0;  ///< it reads from here to below `end`, and is zero elsewhere
  Expr end;

  int64_t span() const { return (size - 1) * dilation + 1; }
};

Axes used_by(const Expr& index, const Axes& axes) {
  Axes used;
  for (size_t k = 0; const Expr& axis : axes.variables) {
    if (!axis.is_const() && contains(index, axis)) used.add(axis, axes.extents[k]);
    ++k;
  }
  return used;
}

/// Nothing if an index mixes rows with the reduction in any other way.
std::optional<std::vector<Window>> find_windows(const Expr& read, const Roles& roles) {
  const auto occurs_once = [&](const Expr& axis) {
    return std::ranges::count_if(read.args(), [&](const Expr& index) { return contains(index, axis); }) == 1;
  };
  std::vector<Window> windows;
  for (size_t position = 0; position < read.args().size(); ++position) {
    const Expr& index = read.arg(position);
    const Axes rows = used_by(index, roles.rows);
    const Axes taps = used_by(index, roles.depth);
    if (rows.empty() || taps.empty()) continue;
    const Expr& row = rows.variables.front();
    const Expr& tap = taps.variables.front();
    const int64_t stride = stride_of(index, row).value_or(0).as_int().value_or(0);
    const int64_t dilation = stride_of(index, tap).value_or(0).as_int().value_or(0);
    const std::optional<int64_t> size = taps.extents.front().as_int();
    const std::optional<int64_t> offset = (index - row * stride - tap * dilation).as_int();
    if (stride < 1 || dilation < 1 || !size || !offset || !occurs_once(row) || !occurs_once(tap)) return {};
    windows.push_back({position, row, tap, *size, stride, dilation, *offset});
  }
  return windows;
}

/// Whether `condition` is an edge of the window's part of the source. A slice before the padding narrows
/// that.
bool take_edge(const Expr& condition, const Expr& index, Window& window) {
  if (std::ranges::count(conjuncts(in_bounds({index}, {window.end})), condition) > 0) return true;
  if ((condition.op() != Op::Le && condition.op() != Op::Lt) || condition.arg(0).dtype() != DType::Index)
    return false;
  const Expr margin = condition.arg(1) - condition.arg(0) - (condition.op() == Op::Lt ? 1 : 0);  // >= 0
  const std::optional<int64_t> first = (index - margin).as_int();
  const std::optional<int64_t> last = (index + margin).as_int();
  if (first) window.first = std::max(window.first, *first);
  if (last) window.end = min(window.end, *last + 1);
  return first || last;
}

/// Whether the term is zero past the windows' edges, and is read everywhere else.
bool find_edges(const Graph& graph, const PaddedRead& term, std::vector<Window>& windows) {
  for (Window& window : windows) window.end = graph[tensor_of(term.read)].shape[window.position];
  for (const Expr& condition : conjuncts(term.inside)) {
    const auto takes = [&](Window& window) {
      return take_edge(condition, term.read.arg(window.position), window);
    };
    if (std::ranges::none_of(windows, takes)) return false;
  }
  const auto starts_in_reach = [](const Window& window) {
    return window.first - window.offset < window.span();
  };
  return term.padding.is(0) && std::ranges::all_of(windows, starts_in_reach);
}

}  // namespace

void Axes::add(const Expr& variable, const Expr& extent) {
  variables.push_back(variable);
  extents.push_back(extent);
}

Axes operator+(Axes outer, const Axes& inner) {
  for (size_t k = 0; k < inner.variables.size(); ++k) outer.add(inner.variables[k], inner.extents[k]);
  return outer;
}

Tensor make_dense(Graph& graph, const Expr& value, const Axes& axes) {
  const Tensor copy = graph.tensor(tensor_of(materialize(graph, value, axes.variables, axes.extents)));
  const Expr& element = copy.node().value;
  const bool is_needless = element.op() == Op::Read && reads_in_order(graph, copy.node(), element);
  return is_needless ? graph.tensor(tensor_of(element)) : copy;
}

std::optional<Form> as_convolution(Graph& graph, const Node& node) {
  const Roles roles(node);
  const std::optional<PaddedRead> term = as_padded_read(node.term);
  if (!term) return {};
  std::optional<std::vector<Window>> windows = find_windows(term->read, roles);
  if (!windows || windows->empty() || !find_edges(graph, *term, *windows)) return {};

  Form form{.output = roles.rows + roles.groups + roles.channels, .channels = roles.groups + roles.channels};
  Axes batch;
  Axes space;
  Axes taps;
  Indices indices = term->read.args();
  for (size_t k = 0; const Expr& row : roles.rows.variables) {
    const Expr& positions = roles.rows.extents[k++];
    const auto found = std::ranges::find(*windows, row, &Window::row);
    if (found == windows->end() && space.empty()) {
      batch.add(row, positions);
      continue;
    }
    const size_t axis = space.variables.size();
    if (axis == INGOT_MOST_SPATIAL_AXES) return {};
    const Window window = found != windows->end() ? *found : Window{.tap = 0};
    const int64_t skipped = std::max(window.offset, window.first);
    form.settings.strides[axis] = window.stride;
    form.settings.dilations[axis] = window.dilation;
    form.settings.padding[axis] = skipped - window.offset;
    form.output_shape.push_back(positions);
    taps.add(window.tap, window.size);
    if (found == windows->end()) {
      space.add(row, positions);
      continue;
    }
    // The source is cut short of the room for one more position.
    const Expr room = positions * window.stride + window.span() - 1 + window.offset;
    const Expr extent = min(window.end, room) - skipped;
    space.add(counter("space" + std::to_string(axis), extent), extent);
    indices[window.position] = space.variables.back() + skipped;
  }
  Axes inputs;
  for (size_t k = 0; const Expr& axis : roles.depth.variables) {
    if (std::ranges::count(*windows, axis, &Window::tap) == 0) inputs.add(axis, roles.depth.extents[k]);
    ++k;
  }

  const auto image = [&](Shape shape, const Expr& channels) {
    shape.insert(shape.begin(), batch.count());
    shape.push_back(channels);
    return shape;
  };
  form.output_shape = image(form.output_shape, form.channels.count());
  form.source = {make_dense(graph, with_args(term->read, indices), batch + space + roles.groups + inputs),
                 image(space.extents, roles.groups.count() * inputs.count())};
  form.weights = {make_dense(graph, node.weight, form.channels + inputs + taps),
                  {roles.groups.count(), roles.channels.count(), inputs.count()}};
  std::ranges::copy(taps.extents, std::back_inserter(form.weights.shape));
  return form;
}

std::optional<Form> as_matmul(Graph& graph, const Node& node) {
  const Roles roles(node);
  if (roles.channels.empty()) return {};
  const Axes left = roles.groups + roles.rows + roles.depth;
  const Axes right = roles.groups + roles.depth + roles.channels;
  // Copying an operand that is read many times over, as by a window, would cost more than it gains.
  const auto is_read_once = [&](const Expr& operand, const Axes& axes) {
    return operand.op() == Op::Read &&
           element_estimate(axes.extents) <= element_estimate(graph[tensor_of(operand)].shape);
  };
  if (!is_read_once(node.term, left) || !is_read_once(node.weight, right)) return {};
  const Expr batch = roles.groups.count();
  return Form{
      .source = {make_dense(graph, node.term, left), {batch, roles.rows.count(), roles.depth.count()}},
      .weights = {make_dense(graph, node.weight, right),
                  {batch, roles.depth.count(), roles.channels.count()}},
      .output_shape = {batch, roles.rows.count(), roles.channels.count()},
      .output = roles.groups + roles.rows + roles.channels,
      .channels = roles.channels};
}

}  // namespace ingot::passes::offload
