// The last axis is the channels, and is vectorised. A row is one tile of all the other axes: the outputs that
// are computed together so that they share loads and partial results. Where a window slides along the tiled
// axis, the tiles that touch padding get code of their own, and the rest test for none.
#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"

namespace ingot::kernels {
namespace {

using namespace ir;

/// Enough independent sums to hide the latency of an FMA.
constexpr int64_t kAccumulators = 8;
constexpr int64_t kLongestUnrolledWindow = 7;
/// Microcontrollers take a row of a window a few taps at a time, since their weights stay in registers.
constexpr int64_t kLongestWindowInC = 16;
constexpr size_t kTapsInRegisters = 3;
constexpr int64_t kMostUnrolledRows = 3;
constexpr int64_t kMostBorderTiles = 2;

class MapGenerator {
 public:
  MapGenerator(const Context& context, const Nest& nest, int lanes)
      : context_(context),
        nest_(nest),
        node_(nest.node),
        term_(node_.term),
        tile_(node_.tile),
        panels_{node_.shape.back(), lanes, 1, !context.target.is_c},
        is_tiled_(context.target.is_c ? !context.is_portable : lanes > 1) {
    if (tile_.empty()) choose_tile();
    for (size_t axis = 0; axis + 1 < tile_.size(); ++axis)
      grid_.push_back(ceil_div(node_.shape[axis], tile_[axis]));
  }

  Kernel generate() {
    const KernelFrame& frame = kernel_frame();
    builder_.loop("row", frame.row_begin, frame.row_end, element_count(grid_),
                  [&](const Expr& row) { split_off_borders(unflatten(row, grid_)); });
    const int cost = cost_of(node_.value) + 1;
    const int64_t terms =
        node_.reduces() ? passes::element_estimate(node_.reduction) * cost_of(node_.summand()) : 0;
    const int64_t vectors = passes::element_estimate(node_.shape) / panels_.lanes;
    const int64_t work = vectors * (terms + (node_.tile.empty() ? cost : kAccumulators));
    Kernel kernel;
    kernel.function = {node_.reduces() ? "window" : "map", {}, builder_.finish()};
    kernel.split = {element_count(grid_), 1,     node_.shape.back(),
                    panels_.width(),      false, useful_threads(static_cast<double>(work))};
    return kernel;
  }

 private:
  /// One vector of outputs.
  struct Point {
    Indices indices;
    Lanes lanes;
    Expr valid;
    Expr total;
  };

  /// Whether neighbours along the last row axis read some of the same terms.
  bool windows_overlap() const {
    if (!node_.reduces() || tile_.size() < 2 || node_.reduction.empty()) return false;
    const std::vector<Expr> reads = find_all(Op::Read, {node_.term});
    if (reads.empty()) return false;
    const Expr& position = Operands::position(reads.front());
    const Expr stride = stride_of(position, node_.axes().end()[-2]).value_or(0);
    const Expr tap = stride_of(position, node_.reduction_axes().back()).value_or(0);
    return node_.weight.defined() || (stride < tap * node_.reduction.back()).is(1);
  }

  /// What is left beside a row of weights, a term and, in general registers, the pointers.
  int64_t most_accumulators() const {
    const target::Target& target = context_.target;
    if (!target.is_c) return kAccumulators;
    if (panels_.lanes > 1) return target.vector_registers - 4;
    if (node_.accumulator_type == DType::F32 && target.has("fp")) return kAccumulators;
    const int64_t words = std::max(size_of(node_.accumulator_type) / 4, 1);
    return std::clamp<int64_t>((target.scalar_registers - 7) / words, 2,
                               target.goal == target::Goal::Flash ? 2 : kAccumulators);
  }

  void choose_tile() {
    tile_.assign(node_.shape.size(), 1);
    if (!is_tiled_) return;
    int64_t together = 1;
    if (context_.target.is_c ? windows_overlap() : node_.reduces() && tile_.size() > 1) {
      const int64_t extent = estimate(node_.shape.end()[-2]);
      const int64_t tiles = (extent + most_accumulators() - 1) / most_accumulators();
      together = (extent + tiles - 1) / tiles;
      for (int64_t even = together; has_open_rows() && 2 * even > together + 1; --even) {
        if (extent % together != 0 && extent % even == 0) together = even;
      }
      tile_.end()[-2] = together;
    }
    const bool is_cheap = cost_of(node_.value) < (context_.target.is_c ? 4 : 2 * kAccumulators);
    if (node_.reduces() || is_cheap)
      panels_.vectors = std::max<int64_t>(std::min<int64_t>(4, most_accumulators()) / together, 1);
    const bool has_rows = node_.reduces() && tile_.size() > 1;
    // With registers to spare, a depthwise convolution spreads its loop and its row tests over twice the
    // sums.
    if (has_rows && node_.weight.defined() && context_.target.vector_registers >= 4 * kAccumulators)
      panels_.vectors = std::clamp<int64_t>(2 * kAccumulators / together, 1, 4);
    const target::KernelConfig config =
        tuned(context_, nest_,
              {.rows = has_rows ? together : target::KernelConfig::kUnset, .vectors = panels_.vectors},
              {.rows = has_rows ? estimate(node_.shape.end()[-2]) : 1,
               .vectors = estimate(ceil_div(node_.shape.back(), panels_.lanes))});
    if (has_rows) tile_.end()[-2] = config.rows;
    panels_.vectors = config.vectors;
  }

  /// Whether no tile at `place` along the last tiled axis is ragged or reads padding along that axis.
  bool is_interior(const Expr& place) const {
    const size_t axis = grid_.size() - 1;
    const Expr variable = node_.axes()[axis];
    std::vector<Expr> conditions;
    if (const auto term = passes::as_padded_read(node_.term)) conditions = conjuncts(term->inside);
    std::erase_if(conditions, [&](const Expr& condition) { return !contains(condition, variable); });
    const Expr index = place * tile_[axis] + counter("offset", tile_[axis]);
    return (substitute(all_of(conditions), {{variable, index}}) & (index < node_.shape[axis])).is(1);
  }

  /// As in a band over one dimension.
  bool has_open_rows() const {
    return context_.target.is_c && tile_.size() == 2 && !node_.shape.front().is_const() &&
           static_shape(node_.reduction);
  }

  /// Whether a comparison holds for all terms of the tile from row `first`, if its worst corner can tell.
  std::optional<Expr> holds_throughout(const Expr& condition, const Expr& first) const {
    if ((condition.op() != Op::Lt && condition.op() != Op::Le) || contains(condition, node_.axes().back()))
      return {};
    Indices variables = node_.reduction_axes();
    Shape extents = node_.reduction;
    variables.push_back(node_.axes().front());
    extents.emplace_back(tile_.front());
    Indices corner;
    for (const Expr& variable : variables) {
      const std::optional<Expr> slope = stride_of(condition.arg(1) - condition.arg(0), variable);
      if (!slope || !slope->is_const()) return {};
      corner.push_back(slope->attribute() < 0 ? extents[corner.size()] - 1 : 0);
    }
    corner.back() = corner.back() + first;
    return substitute(condition, ir::bind(variables, corner));
  }

  /// Which tiles are ragged or touch padding is known only at run time. Those are taken a row at a time.
  void split_off_open_borders(const Expr& place) {
    const int64_t height = tile_.front();
    const Expr& rows = node_.shape.front();
    Expr is_interior = (place + 1) * height <= rows;
    if (const auto term = passes::as_padded_read(node_.term)) {
      std::vector<Expr> rest;
      for (const Expr& condition : conjuncts(term->inside)) {
        const std::optional<Expr> holds = holds_throughout(condition, place * height);
        holds ? void(is_interior = is_interior & *holds) : rest.push_back(condition);
      }
      term_ = select(all_of(rest), term->read, term->padding);
    }
    is_tile_whole_ = true;
    builder_.branch(
        is_interior, [&] { compute_row({place}); },
        [&] {
          term_ = node_.term;
          tile_.front() = 1;
          builder_.loop("row", place * height, min((place + 1) * height, rows), rows,
                        [&](const Expr& row) { compute_row({row}); });
        });
  }

  void split_off_borders(Indices places) {
    if (node_.reduces() && has_open_rows() && node_.tile.empty() && tile_.front() > 1)
      return split_off_open_borders(places.front());
    if (!node_.reduces() || grid_.empty() || !grid_.back().is_const() || !is_tiled_)
      return compute_row(places);
    const int64_t tiles = grid_.back().attribute();
    int64_t begin = 0;
    int64_t end = tiles;
    while (begin < std::min(end, kMostBorderTiles) && !is_interior(begin)) ++begin;
    while (end > std::max(begin, tiles - kMostBorderTiles) && !is_interior(end - 1)) --end;

    const Expr place = builder_.let("tile", places.back());
    const std::function<void(int64_t)> from = [&](int64_t first) {
      const int64_t next = first == begin && end > begin ? end : first + 1;
      const auto these = [&] {
        places.back() = builder_.let_below("tile", place - first, next - first) + first;
        compute_row(places);
      };
      builder_.branch(next == tiles ? bool_const(true) : place < next, these, [&] { from(next); });
    };
    from(0);
  }

  void compute_row(const Indices& places) {
    const KernelFrame& frame = kernel_frame();
    const int64_t width = panels_.width();
    const bool one_panel = panels_.count().is(1);
    builder_.loop("panel", one_panel ? 0 : frame.channel_begin / width,
                  one_panel ? 1 : ceil_div(frame.channel_end, width), panels_.count(),
                  [&](const Expr& panel) {
                    panels_.with_vectors(builder_, panel, [&](const std::vector<Lanes>& vectors) {
                      compute_points(points_of(places, vectors));
                    });
                  });
  }

  std::vector<Point> points_of(const Indices& places, const std::vector<Lanes>& vectors) const {
    const Shape tile(tile_.begin(), tile_.end() - 1);
    std::vector<Point> points;
    for (int64_t position = 0; position < element_count(tile).attribute(); ++position) {
      Indices indices = unflatten(position, tile);
      Expr valid = bool_const(true);
      for (size_t axis = 0; axis < tile.size(); ++axis) {
        const bool first = indices[axis].is(0);
        indices[axis] = indices[axis] + places[axis] * tile[axis];
        if (!first && !is_tile_whole_) valid = valid & (indices[axis] < node_.shape[axis]);
      }
      if (valid.is(0)) continue;
      for (const Lanes& lanes : vectors) {
        points.push_back({indices, lanes, valid, {}});
        points.back().indices.push_back(lanes.index());
      }
    }
    return points;
  }

  void compute_points(std::vector<Point> points) {
    if (node_.reduces()) {
      for (Point& point : points) {
        point.total = builder_.mutable_variable(
            "total", identity_of(node_.reducer, {node_.accumulator_type, point.lanes.count}));
      }
      reduce(points);
    }
    Block stores;
    for (const Point& point : points) {
      stores.emplace_back(
          finish_outputs(context_, nest_, point.indices, point.lanes, point.total, point.valid));
    }
    builder_.add_together(std::move(stores));
  }

  bool is_neutral(const Expr& term) const {
    return node_.weight.defined() ? term.is(0) : term == identity_of(node_.reducer, term.type());
  }

  /// In C, the rows of a small window are written out too, as a loop over them would cost registers.
  void for_each_index(const Shape& extents, bool may_unroll,
                      const std::function<void(const Indices&)>& body) {
    const int64_t count = element_count(extents).as_int().value_or(0);
    const target::Target& target = context_.target;
    if (!may_unroll || !target.is_c || target.goal == target::Goal::Flash || count == 0 ||
        count > kMostUnrolledRows)
      return builder_.loops("r", extents, body);
    for (int64_t position = 0; position < count; ++position) body(unflatten(position, extents));
  }

  void reduce(const std::vector<Point>& points) {
    Shape looped = node_.reduction;
    const int64_t window = looped.empty() ? 1 : looped.back().as_int().value_or(0);
    const bool unrolled = !looped.empty() && window > 0 &&
                          window <= (context_.target.is_c ? kLongestWindowInC : kLongestUnrolledWindow) &&
                          is_tiled_;
    if (unrolled) looped.pop_back();
    for_each_index(looped, unrolled, [&](const Indices& outer) {
      std::vector<Indices> steps(unrolled ? window : 1, outer);
      for (size_t step = 0; unrolled && step < steps.size(); ++step) steps[step].emplace_back(step);
      const std::optional<passes::PaddedRead> term = passes::as_padded_read(term_);
      if (!term) return add_terms(points, steps, term_);

      // Padding that all of these terms have in common, such as a whole row of it, is one branch.
      std::vector<Expr> common;
      std::vector<Expr> rest;
      for (const Expr& condition : conjuncts(term->inside)) {
        const auto uses = [&](const Expr& axis) { return !axis.is_const() && contains(condition, axis); };
        const bool varies = uses(node_.axes().back()) || (unrolled && uses(node_.reduction_axes().back())) ||
                            (!grid_.empty() && tile_.end()[-2] > 1 && uses(node_.axes().end()[-2]));
        (varies ? rest : common).push_back(condition);
      }
      builder_.branch(
          substitute(all_of(common), passes::bind_axes(node_, points.front().indices, steps.front())),
          [&] { add_terms(points, steps, select(all_of(rest), term->read, term->padding)); },
          [&] { add_terms(points, steps, term->padding); });
    });
  }

  void add_terms(const std::vector<Point>& points, std::span<const Indices> steps, const Expr& term) {
    const bool is_cramped =
        context_.target.is_c && node_.weight.defined() && most_accumulators() < kAccumulators;
    const size_t taps = is_cramped ? kTapsInRegisters : steps.size();
    for (size_t first = 0; first < steps.size(); first += taps)
      add_taps(points, steps.subspan(first, std::min(taps, steps.size() - first)), term);
  }

  /// Each term is loaded once and used by all the sums that have it, so that only weights stay in registers.
  void add_taps(const std::vector<Point>& points, std::span<const Indices> steps, const Expr& term) {
    std::vector<std::pair<Expr, Block>> uses;
    for (const Point& point : points) {
      Expr padding;  // and the sum of the integer weights that meet it
      Expr padded_weights;
      for (const Indices& step : steps) {
        const auto at_step = [&](const Expr& expr) {
          return substitute(expr, passes::bind_axes(node_, point.indices, step));
        };
        const auto vector = [&](const Expr& expr) {
          return point.lanes.vector(context_.operands.lower(expr, point.lanes, point.valid));
        };
        const Expr element = at_step(term);
        if (is_neutral(element)) continue;
        const Expr weight = node_.weight.defined() ? vector(at_step(node_.weight)) : Expr();
        if (element.is_const() && weight.defined() && is_integer(node_.accumulator_type)) {
          const Expr wide = cast(node_.accumulator_type, weight);
          padded_weights = padding.defined() ? padded_weights + wide : wide;
          padding = cast(node_.accumulator_type, element);
          continue;
        }
        auto use = std::ranges::find(uses, element, &std::pair<Expr, Block>::first);
        if (use == uses.end()) use = uses.insert(uses.end(), {element, {}});
        use->second.emplace_back(
            Assign{point.total, accumulate(node_, point.total, vector(element), weight)});
      }
      if (!padding.defined()) continue;
      const int64_t value = padding.attribute();  // as a positive factor, it may be a shift
      const Expr total =
          value < 0 ? point.total - padded_weights * -value : point.total + padded_weights * value;
      uses.push_back({{}, {Assign{point.total, total}}});
    }
    Block updates;
    for (auto& [element, block] : uses) std::ranges::move(block, std::back_inserter(updates));
    builder_.add_together(std::move(updates));
  }

  const Context& context_;
  const Nest& nest_;
  const Node& node_;
  Expr term_;  ///< without the padding that the present tile is known not to meet
  bool is_tile_whole_ = false;
  std::vector<int64_t> tile_;
  Panels panels_;
  bool is_tiled_;
  Shape grid_;  ///< tiles along each axis but the last
  Builder builder_;
};

}  // namespace

Kernel generate_map(const Context& context, const Nest& nest, int lanes) {
  return MapGenerator(context, nest, lanes).generate();
}

}  // namespace ingot::kernels
