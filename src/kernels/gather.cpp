// The reduction's axes are taken from the outermost in. As soon as the rest are contiguous and wholly inside
// the tensor, or wholly padding, they are moved a word or a vector at a time. Only a run that straddles a
// border is taken apart.
#include "kernels/gather.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/polynomial.h"
#include "ir/rewrite.h"

namespace ingot::kernels {

using namespace ir;
using passes::DotKind;

constexpr int64_t kMostUnrolledMoves = 20;

PatchGatherer::PatchGatherer(const Context& context, const Node& node, const passes::PatchLayout& layout,
                             Builder& builder)
    : context_(context),
      node_(node),
      layout_(layout),
      builder_(builder),
      term_(passes::as_padded_read(node.term).value_or(passes::PaddedRead{})) {}

int64_t PatchGatherer::count_from(size_t axis) const {
  return element_count({node_.reduction.begin() + static_cast<ptrdiff_t>(axis), node_.reduction.end()})
      .attribute();
}

bool PatchGatherer::is_contiguous_from(size_t axis) const {
  const Indices steps = node_.reduction_axes();
  Expr stride = 1;
  for (size_t inner = steps.size(); inner-- > axis; stride = stride * node_.reduction[inner]) {
    if (!steps[inner].is_const() && stride_of(Operands::position(term_.read), steps[inner]) != stride)
      return false;
  }
  return true;
}

/// So it is if each condition is linear in one of these axes.
bool PatchGatherer::is_inside_if_ends_are(size_t axis) const {
  const Indices steps = node_.reduction_axes();
  return std::ranges::all_of(conjuncts(term_.inside), [&](const Expr& condition) {
    int used = 0;
    for (const Expr& step : std::span(steps).subspan(axis)) {
      if (step.is_const() || !contains(condition, step)) continue;
      const bool compares = condition.op() == Op::Lt || condition.op() == Op::Le;
      if (++used > 1 || !compares || !stride_of(condition.arg(0) - condition.arg(1), step)) return false;
    }
    return true;
  });
}

bool PatchGatherer::is_in_place() const { return term_.inside.is(1) && is_contiguous_from(0); }

Expr PatchGatherer::start_of(const Indices& row) const {
  const Expr read = substitute(term_.read, passes::bind_axes(node_, row, Indices(node_.reduction.size(), 0)));
  return offset(context_.operands.pointer(read), Operands::position(read));
}

/// The axes after `steps` are at their first index, or at their last.
Expr PatchGatherer::at(const Expr& expr, Indices steps, bool last) const {
  while (steps.size() < node_.reduction.size()) steps.push_back(last ? node_.reduction[steps.size()] - 1 : 0);
  return substitute(expr, passes::bind_axes(node_, row_, steps));
}

void PatchGatherer::gather(const Indices& row, const Expr& patches, const Expr& place, int64_t count) {
  row_ = row;
  interleaved_ = layout_.kind == DotKind::Smlad ? count : 1;
  patch_ =
      builder_.let("patch", offset(patches, place * (layout_.kind == DotKind::Smlad ? 2 : layout_.length)));
  if (term_.inside.is(1) || is_contiguous_from(0) || context_.is_portable ||
      context_.target.goal == target::Goal::Flash || !is_inside_if_ends_are(0))
    return gather_from({});
  const auto [shared, ends] = conditions_from({});
  const auto gather_inside = [&] {
    const passes::PaddedRead padded = std::exchange(term_, {term_.read, bool_const(true), term_.padding});
    gather_from({});
    term_ = padded;
  };
  builder_.branch(shared & ends, gather_inside, [&] { gather_from({}); });
}

void PatchGatherer::gather_from(const Indices& steps) {
  const size_t axis = steps.size();
  const Indices axes = node_.reduction_axes();
  const int64_t length = count_from(axis);
  const auto take_apart = [&] {
    if (axis == axes.size()) {
      Block stores;
      put(context_.operands.lower(at(select(term_.inside, term_.read, term_.padding), steps)),
          layout_.place(node_, steps), stores);
      return builder_.add_together(std::move(stores));
    }
    const auto descend = [&](const Expr& index) {
      Indices deeper = steps;
      deeper.push_back(index);
      gather_from(deeper);
    };
    const int64_t extent = node_.reduction[axis].attribute();
    if (!term_.inside.is(1) || context_.is_portable || length > kMostUnrolledMoves * move_widths().front())
      return builder_.loop("r", 0, extent, extent, descend);
    for (int64_t index = 0; index < extent; ++index) descend(index);
  };
  const size_t first_run_axis = axes.size() - layout_.run_axes;
  const bool has_no_gaps = axis >= first_run_axis || layout_.run == layout_.padded_run;
  const bool is_aligned =
      layout_.kind != DotKind::Smlad || axis <= first_run_axis || length % layout_.depth == 0;
  if (length == 1 || !has_no_gaps || !is_aligned || !is_contiguous_from(axis) || !is_inside_if_ends_are(axis))
    return take_apart();

  const auto [shared, ends] = conditions_from(steps);
  builder_.branch(
      shared, [&] { builder_.branch(ends, [&] { move_run(steps, false); }, take_apart); },
      [&] { move_run(steps, true); });
}

std::pair<Expr, Expr> PatchGatherer::conditions_from(const Indices& steps) const {
  std::vector<Expr> shared;
  std::vector<Expr> ends;
  for (const Expr& condition : conjuncts(term_.inside)) {
    const Expr first = at(condition, steps);
    const Expr last = at(condition, steps, true);
    if (first == last) {
      shared.push_back(first);
      continue;
    }
    // Of a rising index, the first is tested against the lower limit and the last against the upper.
    const Expr rise = (last.op() == first.op() && last.args().size() == 2)
                          ? last.arg(0) - last.arg(1) - first.arg(0) + first.arg(1)
                          : Expr();
    ends.push_back(!rise.defined() || !rise.is_const() ? first & last : rise.attribute() > 0 ? last : first);
  }
  return {all_of(shared), all_of(ends)};
}

/// How many terms one instruction can move, most first.
std::vector<int> PatchGatherer::move_widths() const {
  const int bytes = size_of(term_.read.dtype());
  if (context_.is_portable || !context_.target.has("unaligned") || bytes > 2) return {1};
  if (layout_.kind != DotKind::Vmladava) return {4 / bytes, 1};
  return size_of(layout_.term) == 1 ? std::vector{16, 8, 4, 1} : std::vector{8, 4, 1};
}

void PatchGatherer::move_run(const Indices& steps, bool is_padding) {
  const int64_t length = count_from(steps.size());
  const Expr first = at(term_.read, steps);
  const Expr source =
      is_padding
          ? Expr()
          : builder_.let("source", offset(context_.operands.pointer(first), Operands::position(first)));
  const Expr place = at(layout_.place(node_, node_.reduction_axes()), steps);
  const std::vector<int> widths = move_widths();
  const auto move = [&](const Expr& start, int64_t count) {
    Block stores;
    int64_t done = 0;
    for (const int width : widths) {
      for (; done + width <= count; done += width)
        put(is_padding ? broadcast(term_.padding, width) : load(source, start + done, width),
            place + start + done, stores);
    }
    builder_.add_together(std::move(stores));
  };
  const int64_t moves = context_.target.goal == target::Goal::Flash ? 2 : 4;
  const int64_t stretch = std::max<int64_t>(moves * widths.front(), 4);
  const int64_t loops = length < 2 * stretch ? 0 : length / stretch;
  builder_.loop("k", 0, loops, loops, [&](const Expr& index) { move(index * stretch, stretch); });
  move(loops * stretch, length - loops * stretch);
}

void PatchGatherer::put(const Expr& value, const Expr& place, Block& stores) const {
  const auto store = [&](const Expr& index, const Expr& part) {
    stores.emplace_back(Store{patch_, index, cast(layout_.term, part), bool_const(true)});
  };
  if (layout_.kind != DotKind::Smlad) return store(place, value);
  const bool unpacks = size_of(value.dtype()) == 1;
  const auto slot = [&](const Expr& term) {
    const Expr half = unpacks ? term % 2 : term / 2 % 2;
    return (term / 4 * 2 + half) * 2 * interleaved_ + (unpacks ? term / 2 % 2 : term % 2);
  };
  if (value.lanes() < 4) return store(slot(place), value);
  for (const int half : {0, 1}) {
    store(slot(place + half), value.is_const() ? broadcast(term_.padding, 2)
                                               : ir::shuffle(value, value, std::array{half, half + 2}));
  }
}

}  // namespace ingot::kernels
