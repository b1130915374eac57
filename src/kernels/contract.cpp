// The contract skeleton:
//
//   for each block of rows              sized so that what is reused stays in L2
//     for each panel of channels        of each batch
//       for each tile of rows           accumulators in registers
//         for the outer reduction axes  one pointer for each row: to its pixel, or to a row of padding
//           for the innermost one       broadcast a term of each row, times the panel's vectors of weights
//         apply the epilogue and store
//
// Rows are the flattened row axes, so a tile may cross from one line of an image to the next.
#include <algorithm>

#include "ir/polynomial.h"
#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "passes/analysis.h"
#include "passes/contraction.h"
#include "support/error.h"

namespace ingot::kernels {
namespace {

using namespace ir;

constexpr int64_t kCacheLine = 64;
constexpr int64_t kLeastBusyTile = 8;

template <class Value>
Value checked(std::optional<Value> value) {
  if (!value) bug("a Contract that was not packed has a tile");
  return std::move(*value);
}

class ContractGenerator {
 public:
  ContractGenerator(const Context& context, const Nest& nest)
      : context_(context),
        nest_(nest),
        node_(nest.node),
        term_(checked(passes::as_padded_read(node_.term))),
        unit_(context.is_portable ? passes::MacUnit{node_.term.dtype(), node_.weight.dtype()}
                                  : passes::mac_unit_of(node_, context.target)),
        panels_{node_.shape.back(), unit_.lanes, node_.tile.back() / unit_.lanes,
                unit_.depth == 1 && !context.target.is_c},
        rows_(node_.shape[Row]),
        batches_(node_.shape[Batch]),
        height_(node_.tile[Row]),
        inner_(node_.reduction_axes().back()) {
    const std::optional<Expr> stride = stride_of(Operands::position(term_.read), inner_);
    const bool pads_by_pointer = stride && (stride->is(1) || inner_.is_const()) &&
                                 node_.reduction.back().is_const() &&
                                 (inner_.is_const() || !contains(term_.inside, inner_));
    if (stride && (term_.inside.is(1) || pads_by_pointer)) stride_ = *stride;
    choose_blocking();
  }

  Kernel generate() {
    Kernel kernel;
    if (stride_.defined() && !term_.inside.is(1)) kernel.scratch_bytes = fill_padding();
    const KernelFrame& frame = kernel_frame();
    const Expr first = builder_.let("first", frame.row_begin / height_);
    const Expr last = builder_.let("last", ceil_div(frame.row_end, height_));
    if (block_tiles_ == 0) {
      compute_block(first, last);
    } else {
      const Expr blocks = ceil_div(ceil_div(rows_, height_), block_tiles_);
      builder_.loop("block", 0, ceil_div(last - first, block_tiles_), blocks, [&](const Expr& block) {
        const Expr begin = builder_.let("begin", first + block * block_tiles_);
        compute_block(begin,
                      block_tiles_ == 1 ? begin + 1 : builder_.let("end", min(begin + block_tiles_, last)));
      });
    }
    const int64_t macs = passes::element_estimate(node_.shape) * passes::element_estimate(node_.reduction);
    kernel.function = {"contract", {}, builder_.finish()};
    kernel.split = {rows_,
                    height_,
                    batches_ * panels_.count() * panels_.width(),
                    panels_.width(),
                    by_channels_,
                    useful_threads(static_cast<double>(macs) / (2.0 * unit_.lanes * unit_.depth))};
    return kernel;
  }

 private:
  /// The outputs of one register tile.
  struct Tile {
    std::vector<Indices> rows;  ///< all output indices of each, but for the channel
    std::vector<Lanes> vectors;
    std::vector<Expr> totals;  ///< row-major
  };

  const Node& source_of(const Expr& read) const { return context_.graph[tensor_of(read)]; }
  /// The weight itself, or the word that holds a pair of them.
  static Expr packed(const Expr& weight) { return find_all(Op::Read, {weight}).back(); }

  void choose_blocking() {
    const int64_t budget = context_.target.l2_bytes / 2;
    const int64_t weights = passes::byte_estimate(source_of(packed(node_.weight)));
    const int64_t tiles = estimate(ceil_div(rows_, height_));
    const int64_t terms =
        std::min(passes::byte_estimate(source_of(term_.read)),
                 estimate(rows_ * batches_ * element_count(node_.reduction)) * size_of(unit_.term));
    const int64_t outputs = passes::byte_estimate(node_);
    by_channels_ = weights > terms + outputs;
    if (context_.target.is_c || unit_.lanes == 1) return;
    if (weights <= budget && terms + outputs > budget) {
      block_tiles_ = 1;  // the weights stay in cache, and the activations stream past once, in order
    } else if (const int64_t blocks = (terms / estimate(batches_) + budget - 1) / budget; blocks > 1) {
      block_tiles_ = (tiles + blocks - 1) / blocks;
    }
    const target::KernelConfig config =
        tuned(context_, nest_,
              {.block_tiles = block_tiles_, .prefetch = weights > context_.target.l1_bytes ? 1 : 0},
              {.block_tiles = tiles - 1});
    block_tiles_ = config.block_tiles;
    // Weights are used once in an inference, so they come from memory. Each tile fetches a share of the next
    // panel.
    const int64_t sharing = block_tiles_ == 0 ? tiles : block_tiles_;
    if (source_of(packed(node_.weight)).kind == NodeKind::Constant && sharing > 1 && config.prefetch != 0) {
      prefetch_lines_ = (panels_.vectors * unit_.lanes * 4 / kCacheLine + sharing - 1) / sharing;
    }
  }

  /// Returns the bytes of scratch that the row of padding takes.
  int64_t fill_padding() {
    const Expr& length = node_.reduction.back();
    padding_ =
        builder_.let("padding", make(Op::Offset, Type::pointer_to(unit_.term), {kernel_frame().scratch, 0}));
    const Panels fill{length, unit_.lanes == 1 ? 1 : passes::lanes_of(context_.target, unit_.term)};
    builder_.loop("p", 0, fill.count(), fill.count(), [&](const Expr& place) {
      builder_.add(
          Store{padding_, place * fill.lanes, broadcast(term_.padding, fill.lanes), bool_const(true)});
    });
    return fill.count().attribute() * fill.lanes * size_of(unit_.term);
  }

  void compute_block(const Expr& begin, const Expr& end) {
    const KernelFrame& frame = kernel_frame();
    const int64_t width = panels_.width();
    const Expr count = batches_ * panels_.count();
    if (prefetch_lines_ > 0) {
      const int64_t step_elements = width * unit_.depth;
      const int64_t most = prefetch_lines_ * kCacheLine / size_of(unit_.weight);
      prefetch_stride_ = builder_.let("stride", min(ceil_div(step_elements, max(end - begin, 1)), most));
    }
    const auto compute_panel = [&](const Expr& place) {
      if (prefetch_lines_ > 0) {
        const Expr panel_elements = element_count(source_of(node_.weight).shape) / count;
        ahead_ = builder_.mutable_variable(
            "ahead", offset(context_.operands.pointer(node_.weight), (place + 1) * panel_elements));
      }
      panels_.with_vectors(builder_, place % panels_.count(), [&](const std::vector<Lanes>& vectors) {
        compute_tiles(place / panels_.count(), vectors, begin, end);
      });
    };
    if (count.is(1)) return compute_panel(0);
    builder_.loop("panel", frame.channel_begin / width, frame.channel_end / width, count, compute_panel);
  }

  void compute_tiles(const Expr& batch, const std::vector<Lanes>& vectors, const Expr& begin,
                     const Expr& end) {
    const auto compute_rows = [&](const Expr& first, int64_t count) {
      Tile tile{{}, vectors, {}};
      for (int64_t row = 0; row < count; ++row) tile.rows.push_back({first + row, batch, 0});
      compute_tile(tile);
    };
    const Expr whole = rows_ / height_;
    const Expr rest = rows_ % height_;
    builder_.loop("tile", begin, rest.is(0) ? end : min(end, whole), whole,
                  [&](const Expr& tile) { compute_rows(tile * height_, height_); });
    if (rest.is(0)) return;
    builder_.branch(whole < end, [&] {
      if (rest.is_const()) return compute_rows(whole * height_, rest.attribute());
      // An unknown rest takes the smallest tiles that still hide the latency of an FMA, and then single rows.
      const int64_t small = std::min((kLeastBusyTile + panels_.vectors - 1) / panels_.vectors, height_);
      builder_.loop("tile", 0, rest / small, ceil_div(height_, small) - 1,
                    [&](const Expr& tile) { compute_rows(whole * height_ + tile * small, small); });
      if (small > 1)
        builder_.loop("row", rows_ - rest % small, rows_, rows_,
                      [&](const Expr& row) { compute_rows(row, 1); });
    });
  }

  void compute_tile(Tile& tile) {
    for (size_t row = 0; row < tile.rows.size(); ++row) {
      for (const Lanes& lanes : tile.vectors) {
        tile.totals.push_back(
            builder_.mutable_variable("total", int_const({node_.accumulator_type, lanes.count}, 0)));
      }
    }
    builder_.loops("r", {node_.reduction.begin(), node_.reduction.end() - 1},
                   [&](const Indices& outer) { add_run(tile, outer); });
    Block stores;
    auto total = tile.totals.begin();
    for (Indices& indices : tile.rows) {
      for (const Lanes& lanes : tile.vectors) {
        indices.back() = lanes.index();
        stores.emplace_back(finish_outputs(context_, nest_, indices, lanes, *total++));
      }
    }
    builder_.add_together(std::move(stores));
  }

  Expr at(const Expr& expr, const Indices& outputs, Indices steps, const Expr& inner) const {
    steps.push_back(inner);
    return substitute(expr, passes::bind_axes(node_, outputs, steps));
  }

  /// The innermost reduction axis.
  void add_run(const Tile& tile, const Indices& outer) {
    std::vector<Expr> pointers;
    for (size_t row = 0; stride_.defined() && row < tile.rows.size(); ++row) {
      const Expr start = at(term_.read, tile.rows[row], outer, 0);
      const Expr pixel = offset(context_.operands.pointer(start), Operands::position(start));
      const Expr inside = at(term_.inside, tile.rows[row], outer, 0);
      pointers.push_back(builder_.let("row", inside.is(1) ? pixel : select(inside, pixel, padding_)));
    }
    const Expr& length = node_.reduction.back();
    const Expr steps = length / unit_.depth;
    const auto whole_step = [&](const Expr& step) {
      add_step(tile, outer, pointers, step * unit_.depth, unit_.depth);
    };
    // Not unrolled: LLVM would share loads between steps, and spill accumulators to do so.
    builder_.loop("k", 0, steps, steps, whole_step);
    if (passes::overlap_of_last_step(length, unit_) > 0)
      return add_step(tile, outer, pointers, length - unit_.depth, unit_.depth);
    for (int rest = 1; rest < unit_.depth; ++rest) {
      builder_.branch(equal(length % unit_.depth, rest),
                      [&] { add_step(tile, outer, pointers, steps * unit_.depth, rest); });
    }
  }

  /// `count` terms of one row from `k` on, in each lane.
  Expr load_terms(const Indices& row, const Indices& outer, const Expr& pointer, const Expr& k,
                  int count) const {
    const auto element = [&](const Expr& index) {
      return pointer.defined() ? load(pointer, index * stride_)
                               : context_.operands.lower(at(node_.term, row, outer, index));
    };
    if (unit_.depth == 1) return element(k);
    const DType group = unit_.depth * size_of(unit_.term) == 2 ? DType::U16 : DType::U32;
    Expr word = int_const(group, 0);
    if (pointer.defined() && stride_.is(1) && count == unit_.depth) {
      word = make(Op::Bitcast, group, {load(pointer, k, count)});
    } else {
      const int bits = 8 * size_of(unit_.term);
      const DType code = bits == 8 ? DType::U8 : DType::U16;
      for (int i = 0; i < count; ++i) word = word | cast(group, bitcast(code, element(k + i))) << i * bits;
    }
    return make(Op::Bitcast, {unit_.term, unit_.lanes * unit_.depth}, {broadcast(word, unit_.lanes)});
  }

  Expr load_weights(Indices outputs, const Indices& outer, const Lanes& lanes, const Expr& k) const {
    outputs.back() = unit_.depth == 1 ? lanes.index() : lanes.first;
    const Expr weight = at(node_.weight, outputs, outer, k);
    if (unit_.depth == 1) return lanes.vector(context_.operands.lower(weight, lanes));
    // A last step that was moved back has weights of its own, which end with those of the run's last term.
    const Expr words = packed(weight);
    const Expr position =
        (k % unit_.depth).is(0)
            ? Operands::position(words)
            : Operands::position(at(node_.weight, outputs, outer, k + unit_.depth - 1)) - (unit_.depth - 1);
    const Type type(unit_.weight, unit_.lanes * unit_.depth);
    const int count = type.lanes * size_of(type.dtype) / size_of(words.dtype());
    return make(Op::Bitcast, type, {load(context_.operands.pointer(words), position, count)});
  }

  void add_step(const Tile& tile, const Indices& outer, const std::vector<Expr>& pointers, const Expr& k,
                int count) {
    std::vector<Expr> weights;
    weights.reserve(tile.vectors.size());
    for (const Lanes& lanes : tile.vectors) {
      weights.push_back(builder_.let("w", load_weights(tile.rows.front(), outer, lanes, k)));
    }
    auto total = tile.totals.begin();
    for (size_t row = 0; row < tile.rows.size(); ++row) {
      const Expr terms = builder_.let(
          "x", load_terms(tile.rows[row], outer, pointers.empty() ? Expr() : pointers[row], k, count));
      for (const Expr& weight : weights) {
        builder_.add(Assign{*total, unit_.depth == 1
                                        ? accumulate(node_, *total, terms, weight)
                                        : make(Op::Dot, total->type(), {*total, terms, weight})});
        ++total;
      }
    }
    for (int64_t line = 0; line < prefetch_lines_; ++line) {
      builder_.add(Prefetch{offset(ahead_, line * kCacheLine / size_of(unit_.weight))});
    }
    if (prefetch_lines_ > 0) builder_.add(Assign{ahead_, offset(ahead_, prefetch_stride_)});
  }

  const Context& context_;
  const Nest& nest_;
  const Node& node_;
  passes::PaddedRead term_;
  passes::MacUnit unit_;
  Panels panels_;
  Expr rows_;
  Expr batches_;
  int64_t height_;
  Expr inner_;               ///< the innermost reduction axis
  Expr stride_;              ///< of the term along it; undefined if a pointer cannot walk it
  int64_t block_tiles_ = 0;  ///< 0 for one block
  int64_t prefetch_lines_ = 0;
  bool by_channels_ = false;

  Builder builder_;
  Expr padding_;
  Expr ahead_;
  Expr prefetch_stride_;
};

}  // namespace

Nest group_by_role(const Nest& nest) {
  const Node& node = nest.node;
  const passes::AxisRoles roles = checked(passes::axis_roles(node));
  Nest grouped = nest;
  grouped.node.shape = {element_count(passes::extents_of(node, roles.rows)),
                        element_count(passes::extents_of(node, roles.batches)), node.shape.back()};
  grouped.node.tile = {roles.rows.empty() ? 1 : node.tile[roles.rows.back()], 1, node.tile.back()};
  const Indices axes = grouped.node.axes();
  Indices indices(node.shape.size(), axes[Channel]);
  for (const auto& [role, members] : {std::pair(Row, roles.rows), {Batch, roles.batches}}) {
    for (size_t place = 0; const Expr& index : unflatten(axes[role], passes::extents_of(node, members))) {
      indices[members[place++]] = index;
    }
  }
  const auto regroup = [&](const Expr& expr) { return substitute(expr, ir::bind(node.axes(), indices)); };
  grouped.node.transform(regroup);
  grouped.destination = regroup(nest.destination);
  return grouped;
}

Kernel generate_contract(const Context& context, const Nest& nest) {
  return ContractGenerator(context, group_by_role(nest)).generate();
}

}  // namespace ingot::kernels
