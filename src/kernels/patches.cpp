// The contract skeleton for integers on cores with few registers and no cache:
//
//   for each tile of rows             the rest are taken singly
//     gather their patches            unless the inner loop can read the terms where they lie
//     for each panel of channels      the weights are one stream
//       sum the products              by a DotLoop, or in scalars
//       apply the epilogue and store
#include "passes/patches.h"

#include <algorithm>
#include <array>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "kernels/gather.h"
#include "kernels/generators.h"
#include "passes/contraction.h"

namespace ingot::kernels {
namespace {

using namespace ir;
using passes::DotKind;

passes::PatchLayout layout_for(const Context& context, const Node& node) {
  return passes::patch_layout(node, context.target).value_or(passes::PatchLayout{});
}

class PatchGenerator {
 public:
  PatchGenerator(const Context& context, const Nest& nest)
      : context_(context),
        nest_(nest),
        node_(nest.node),
        packed_(layout_for(context, node_)),
        layout_(packed_),
        gatherer_(context, node_, layout_, builder_),
        weights_(find_all(Op::Read, {node_.weight}).front()),
        width_(node_.tile.back()) {
    if (context.is_portable) {
      layout_.kind = DotKind::Scalar;
      layout_.term = node_.term.dtype();
    }
  }

  Kernel generate() {
    const KernelFrame& frame = kernel_frame();
    const Expr& rows = node_.shape[Row];
    const int64_t height = node_.tile[Row];
    const Expr whole = rows / height;
    builder_.loop("batch", 0, node_.shape[Batch], node_.shape[Batch], [&](const Expr& batch) {
      builder_.loop("tile", frame.row_begin / height, frame.row_end / height, whole,
                    [&](const Expr& tile) { compute_rows(tile * height, height, batch); });
      if ((rows % height).is(0)) return;
      builder_.loop("row", frame.row_end / height * height, frame.row_end, rows,
                    [&](const Expr& row) { compute_rows(row, 1, batch); });
    });
    Kernel kernel;
    kernel.function = {"contract", {}, builder_.finish()};
    kernel.split = {.rows = rows, .row_granule = height};
    kernel.scratch_bytes = scratch_bytes_;
    return kernel;
  }

 private:
  struct Tile {
    std::vector<Indices> rows;
    std::vector<Expr> terms;  ///< of each row, or of all if they are interleaved
    Expr end;                 ///< of the first of those
    Expr weights;
  };

  int64_t most_unrolled(int64_t balanced) const {
    const target::Goal goal = context_.target.goal;
    return goal == target::Goal::Flash ? 2 : goal == target::Goal::Speed ? 2 * balanced : balanced;
  }

  bool reads_in_place(int64_t height) const {
    if (!gatherer_.is_in_place()) return false;
    if (layout_.kind == DotKind::Scalar) return layout_.run == layout_.padded_run;
    if (element_count(node_.reduction) != layout_.length) return false;
    // One row has registers to spare for widening.
    return layout_.kind == DotKind::Smlad ? height == 1 && size_of(node_.term.dtype()) == 1
                                          : node_.term.dtype() == layout_.term;
  }

  std::vector<Expr> find_terms(const std::vector<Indices>& rows) {
    const auto height = std::ssize(rows);
    std::vector<Expr> terms;
    if (reads_in_place(height)) {
      const Expr first = gatherer_.start_of(rows.front());
      terms.push_back(builder_.let("terms", first));
      for (const Indices& row : std::span(rows).subspan(1)) {
        const Expr start = gatherer_.start_of(row);
        const Expr distance = start.arg(1) - (first.op() == Op::Offset ? first.arg(1) : 0);
        terms.push_back(distance.is_const() ? offset(terms.front(), distance) : builder_.let("terms", start));
      }
      return terms;
    }
    scratch_bytes_ = std::max(scratch_bytes_, height * layout_.length * size_of(layout_.term));
    const Expr patches = builder_.let(
        "patches", make(Op::Offset, Type::pointer_to(layout_.term), {kernel_frame().scratch, 0}));
    if (gatherer_.is_in_place() && context_.target.goal != target::Goal::Flash) {
      for (int64_t row = 0; row < height; ++row) gatherer_.gather(rows[row], patches, row, height);
    } else {
      builder_.loop("row", 0, height, height, [&](const Expr& row) {
        Indices indices = rows.front();
        indices[Row] = builder_.let_below("pixel", indices[Row] + row, node_.shape[Row]);
        gatherer_.gather(indices, patches, row, height);
      });
    }
    for (int64_t row = 0; row < (layout_.kind == DotKind::Smlad ? 1 : height); ++row)
      terms.push_back(offset(patches, row * layout_.length));
    return terms;
  }

  void compute_rows(const Expr& first, int64_t height, const Expr& batch) {
    Tile tile;
    for (int64_t row = 0; row < height; ++row) tile.rows.push_back({first + row, batch, 0});
    tile.terms = find_terms(tile.rows);
    if (layout_.kind != DotKind::Scalar) {
      const Expr start = substitute(
          weights_, passes::bind_axes(node_, tile.rows.front(), Indices(node_.reduction.size(), 0)));
      tile.weights = builder_.mutable_variable(
          "weights", offset(context_.operands.pointer(start), Operands::position(start)));
      tile.end =
          builder_.let("end", offset(tile.terms.front(), layout_.length * height / std::ssize(tile.terms)));
    }
    const bool has_vectors = layout_.kind == DotKind::Vmladava && suits_helium(context_, nest_);
    const int lanes = has_vectors ? static_cast<int>(width_) : 1;
    const Panels panels{node_.shape.back(), lanes, width_ / lanes, false};
    const Expr whole = panels.extent / width_;
    const auto compute_panel = [&](const Expr& panel) {
      panels.with_vectors(builder_, panel, [&](const std::vector<Lanes>& vectors) {
        finish(tile, vectors,
               layout_.kind == DotKind::Scalar ? sum_scalars(tile, vectors) : sum_dots(tile, lanes));
      });
    };
    builder_.loop("panel", 0, whole, whole, compute_panel);
    if (whole != panels.count()) compute_panel(whole);
  }

  std::vector<Expr> declare_totals(size_t count, int lanes) {
    std::vector<Expr> totals(count);
    for (Expr& total : totals)
      total = builder_.mutable_variable("total", int_const({node_.accumulator_type, lanes}, 0));
    return totals;
  }

  std::vector<Expr> sum_dots(const Tile& tile, int lanes) {
    const int together = layout_.kind == DotKind::Vmladava ? static_cast<int>(width_) : 1;
    DotLoop loop{.totals = declare_totals(tile.rows.size() * width_ / together, together),
                 .weights = tile.weights,
                 .end = tile.end,
                 .rows = std::ssize(tile.rows),
                 .steps = layout_.length / layout_.depth,
                 .unroll = most_unrolled(std::ssize(tile.rows) < node_.tile[Row] ? 4 : 8),
                 .paired = weights_ != node_.weight};
    for (const Expr& terms : tile.terms) loop.terms.push_back(builder_.mutable_variable("next", terms));
    builder_.add(loop);
    for (size_t odd = 1; loop.paired && odd < loop.totals.size(); odd += 2)
      loop.totals[odd] = (loop.totals[odd] - loop.totals[odd - 1]) >> 8;
    if (lanes == together) return loop.totals;
    std::vector<Expr> scalars;
    for (const Expr& total : loop.totals) {
      for (int lane = 0; lane < together; ++lane)
        scalars.push_back(ir::shuffle(total, total, std::array{lane}));
    }
    return scalars;
  }

  std::vector<Expr> sum_scalars(const Tile& tile, const std::vector<Lanes>& channels) {
    const std::vector<Expr> totals = declare_totals(tile.rows.size() * width_, 1);
    const auto add_terms = [&](const Expr& place, const Indices& steps) {
      std::vector<Expr> terms;
      std::vector<Expr> weights;
      // The operands of which there are fewer stay in registers.
      const bool holds_weights = channels.size() <= tile.rows.size();
      const auto weight = [&](const Lanes& channel) {
        Indices outputs = tile.rows.front();
        outputs.back() = channel.first;
        const Expr element = substitute(node_.weight, passes::bind_axes(node_, outputs, steps));
        return builder_.let("w", cast(node_.accumulator_type, context_.operands.lower(element)));
      };
      const auto term = [&](const Expr& row) {
        return builder_.let("x", cast(node_.accumulator_type, load(row, place)));
      };
      const auto add = [&](size_t row, size_t channel, const Expr& x, const Expr& w) {
        const Expr& total = totals[row * width_ + channel];
        builder_.add(Assign{total, total + x * w});
      };
      if (holds_weights) {
        std::ranges::transform(channels, std::back_inserter(weights), weight);
        for (size_t row = 0; row < tile.rows.size(); ++row) {
          const Expr x = term(tile.terms[row]);
          for (size_t channel = 0; channel < weights.size(); ++channel)
            add(row, channel, x, weights[channel]);
        }
        return;
      }
      std::ranges::transform(tile.terms, std::back_inserter(terms), term);
      for (size_t channel = 0; channel < channels.size(); ++channel) {
        const Expr w = weight(channels[channel]);
        for (size_t row = 0; row < terms.size(); ++row) add(row, channel, terms[row], w);
      }
    };
    // Without gaps between its runs, a patch is one run.
    const bool is_flat = layout_.run == layout_.padded_run;
    const int64_t all = element_count(node_.reduction).attribute();
    const int64_t run = is_flat ? all : layout_.run;
    const int64_t unroll = packed_.kind == DotKind::Scalar
                               ? std::min(run, most_unrolled(std::ssize(tile.rows) < node_.tile[Row] ? 2 : 8))
                               : 1;
    builder_.loop("run", 0, all / run, all / run, [&](const Expr& outer) {
      const auto add_at = [&](const Expr& inner) {
        add_terms(outer * layout_.padded_run + inner, unflatten(outer * run + inner, node_.reduction));
      };
      builder_.loop("k", 0, run / unroll, run / unroll, [&](const Expr& step) {
        for (int64_t k = 0; k < unroll; ++k) add_at(step * unroll + k);
      });
      for (int64_t k = run / unroll * unroll; k < run; ++k) add_at(k);
    });
    return totals;
  }

  /// Channel by channel, so that few of their constants are in registers at once.
  void finish(const Tile& tile, const std::vector<Lanes>& vectors, const std::vector<Expr>& totals) {
    const size_t row_totals = totals.size() / tile.rows.size();
    Block stores;
    for (size_t place = 0; place < vectors.size(); ++place) {
      for (size_t row = 0; row < tile.rows.size(); ++row) {
        Indices outputs = tile.rows[row];
        outputs.back() = vectors[place].index();
        stores.emplace_back(
            finish_outputs(context_, nest_, outputs, vectors[place], totals[row * row_totals + place]));
      }
    }
    builder_.add_together(std::move(stores));
  }

  const Context& context_;
  const Nest& nest_;
  const Node& node_;
  passes::PatchLayout packed_;  ///< that the weights have
  passes::PatchLayout layout_;  ///< that the patches have
  Builder builder_;
  PatchGatherer gatherer_;
  Expr weights_;  ///< the Read in the node's weight
  int64_t width_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel generate_patches(const Context& context, const Nest& nest) {
  return PatchGenerator(context, group_by_role(nest)).generate();
}

}  // namespace ingot::kernels
