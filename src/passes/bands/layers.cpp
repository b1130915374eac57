// No operator says what its window is. The rows that a layer needs are the bounds of the index with which it
// reads them, so strides, dilation, padding, resizing and flattening are all one case.
#include "passes/bands/layers.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/polynomial.h"
#include "ir/schedule.h"
#include "passes/analysis.h"

namespace ingot::passes::bands {
namespace {

using namespace ir;

/// The needs of each row are listed, which has to stay quick.
constexpr int64_t kMostRows = 1 << 18;

/// Overlapping windows share their loads, and in one dimension that takes several rows.
constexpr int64_t kWindowsPerTile = 4;

TensorId behind_reshapes(const Graph& graph, TensorId id) {
  while (graph[id].kind == NodeKind::Reshape) id = graph[id].operands.front();
  return id;
}

bool is_static(const Node& node) {
  return static_shape(node.shape) && static_shape(node.reduction) &&
         std::ranges::none_of(subexpressions({node.value, node.term, node.weight}), is_symbol);
}

/// The values of `index`, for each of `count` runs of `length` values of `variable`.
std::vector<Interval> ranges_of(const Expr& index, const Expr& variable, int64_t count, int64_t length) {
  const Expr within = counter("within", length);
  const auto range = [&](int64_t run) {
    return substitute(index, {{variable, within + run * length}}).bounds();
  };
  const std::optional<int64_t> stride = stride_of(index, variable).value_or(variable).as_int();
  std::vector<Interval> ranges = {range(0)};
  for (int64_t run = 1; run < count; ++run) {
    const Interval& last = ranges.back();
    ranges.push_back(stride && !index.reads_memory()
                         ? Interval{last.min + *stride * length, last.max + *stride * length}
                         : range(run));
  }
  return ranges;
}

class Description {
 public:
  Description(const Graph& graph, const std::vector<TensorId>& order, const Setting& setting)
      : graph_(graph), schedule_(graph), setting_(setting) {
    for (const TensorId id : order) {
      positions_[id] = static_cast<int>(layers_.size());
      layers_.push_back({.id = id, .home = positions_[id]});
    }
  }

  Layers run() {
    for (Layer& layer : layers_) link(layer);
    note_results();
    for (const Layer& layer : std::views::reverse(layers_)) house_parts(layer);
    for (Layer& layer : layers_) {
      measure(layer);
      if (!layer.is_fixed) choose_rows(layer);
    }
    for (const Layer& layer : std::views::reverse(layers_)) turn_sources(layer);
    for (Layer& layer : layers_) {
      for (Use& use : layer.uses) find_needs(layer, use);
    }
    return std::move(layers_);
  }

 private:
  Layer* layer_of(TensorId id) {
    const auto found = positions_.find(behind_reshapes(graph_, id));
    return found == positions_.end() ? nullptr : &layers_[found->second];
  }

  /// What a region reads, its If or Loop reads.
  void add_sources(TensorId id, std::set<int>& sources) {
    for (const TensorId source : graph_[id].sources()) {
      if (const Layer* layer = layer_of(source)) sources.insert(positions_.at(layer->id));
    }
    for (size_t region = 0; region < graph_[id].regions.size(); ++region) {
      for (const TensorId inner : schedule_.nodes_in(schedule_.scope_inside(id, region)))
        add_sources(inner, sources);
    }
  }

  void link(Layer& layer) {
    const Node& node = graph_[layer.id];
    std::set<int> sources;
    add_sources(layer.id, sources);
    layer.sources.assign(sources.begin(), sources.end());
    for (const int source : sources) layers_[source].uses.push_back({positions_.at(layer.id)});
    layer.is_concat = node.kind == NodeKind::Concat;
    layer.is_fixed = !(node.is_computed() || layer.is_concat) || !is_static(node);
  }

  void note_results() {
    for (const TensorId id : graph_.results()) {
      Layer* layer = layer_of(id);
      if (layer == nullptr) continue;
      layer->is_result = true;
      layer->is_fixed |= std::ranges::count(graph_.outputs, id, &Port::tensor) == 0;
    }
    for (const TensorId id : setting_.pinned) {
      if (Layer* layer = layer_of(id)) layer->is_pinned = true;
    }
  }

  void house_parts(const Layer& layer) {
    if (!layer.is_concat) return;
    for (const int part : layer.sources) layers_[part].home = layer.home;
  }

  void measure(Layer& layer) {
    const Node& node = graph_[layer.id];
    const bool is_port = node.kind == NodeKind::Input || layer.is_result;
    if (layer.home == positions_.at(layer.id) && (setting_.holds_ports || !is_port))
      layer.bytes = setting_.aligned(element_count(node.shape).bounds().max * size_of(node.dtype));
    if (const auto scratch = setting_.scratch_bytes.find(layer.id); scratch != setting_.scratch_bytes.end())
      layer.scratch_bytes = setting_.aligned(scratch->second);
    if (!node.is_computed()) return;

    const bool is_tiled = node.kind == NodeKind::Contract && !node.tile.empty();
    const double term_time =
        is_tiled ? setting_.times.product * (size_of(node.term.dtype()) > 2 ? 2 : 1) : setting_.times.term;
    const auto terms = static_cast<double>(node.reduces() ? element_estimate(node.reduction) : 0);
    layer.time = static_cast<double>(element_estimate(node.shape)) *
                 (terms * term_time + (cost_of(node.value) + 1) * setting_.times.operation);
    layer.is_window = node.reduces() && !is_tiled;
    if (is_tiled)
      layer.pixels_per_tile =
          std::reduce(node.tile.begin(), node.tile.end() - 1, int64_t{1}, std::multiplies());
    for (const int source : layer.sources) {
      if (!is_port && can_overwrite(layer, layers_[source])) layer.overwritable.push_back(source);
    }
  }

  bool can_overwrite(const Layer& layer, const Layer& source) const {
    const Node& node = graph_[layer.id];
    const auto is_source = [&](const Expr& read) { return tensor_of(read) == source.id; };
    const auto is_in_place = [&](const Expr& read) {
      return !is_source(read) || reads_in_order(graph_, node, read);
    };
    return graph_[source.id].is_computed() && source.bytes == layer.bytes && !source.is_pinned &&
           !layer.is_pinned &&
           std::ranges::none_of(find_all(Op::Read, {node.term, node.weight}), is_source) &&
           std::ranges::all_of(node.reads(), is_in_place);
  }

  void choose_rows(Layer& layer) {
    const Node& node = graph_[layer.id];
    const auto is_workable = [](const Expr& extent) {
      return !extent.is(0) && extent.attribute() <= kMostRows;
    };
    if (!std::ranges::all_of(node.shape, is_workable) || !std::ranges::all_of(node.reduction, is_workable) ||
        choose_reduced_rows(layer)) {
      return;
    }
    const auto outermost = std::ranges::find_if(node.shape, [](const Expr& extent) { return !extent.is(1); });
    const auto axis = static_cast<int>(outermost - node.shape.begin());
    if (outermost == node.shape.end() || (layer.is_concat && axis == node.axis)) return;
    // Packed weights are in panels of channels, and a tile of a map may share work between rows.
    const bool is_contract = node.kind == NodeKind::Contract;
    if (!node.tile.empty() && (is_contract ? axis + 1 == std::ssize(node.shape) : node.tile[axis] > 1))
      return;
    set_axis(layer, axis);
  }

  void set_axis(Layer& layer, int axis) const {
    const Node& node = graph_[layer.id];
    layer.axis = axis;
    layer.rows = node.shape[axis].attribute();
    layer.row_bytes = byte_estimate(node) / layer.rows;
    if (layer.is_window && node.shape.size() == 2) layer.pixels_per_tile = kWindowsPerTile;
    layer.pixels_per_row =
        std::max<int64_t>(element_estimate(node.shape) / layer.rows / estimate(node.shape.back()), 1);
  }

  static bool gives_rows(const Layer* layer) {
    return layer != nullptr && layer->rows > 0 && layer->terms_per_row == 0;
  }

  /// Such as a global pool. Packed weights cannot be read a part at a time.
  bool choose_reduced_rows(Layer& layer) {
    const Node& node = graph_[layer.id];
    const auto is_layer = [&](const Expr& read) { return layer_of(tensor_of(read)) != nullptr; };
    const std::vector<Expr> terms = find_all(Op::Read, {node.term});
    const auto term = std::ranges::find_if(terms, is_layer);
    if (!node.tile.empty() || term == terms.end() || !gives_rows(layer_of(tensor_of(*term))) ||
        std::ranges::any_of(find_all(Op::Read, {node.value}), is_layer)) {
      return false;
    }
    const Layer& source = *layer_of(tensor_of(*term));
    const auto picks_row = [&](const Expr& axis) {
      return !axis.is_const() && contains(term->arg(source.axis), axis);
    };
    const Indices axes = node.reduction_axes();
    const auto axis = std::ranges::find_if(axes, picks_row);
    if (axis == axes.end() || std::ranges::any_of(node.axes(), picks_row)) return false;
    layer.axis = static_cast<int>(axis - axes.begin());
    const int64_t extent = node.reduction[layer.axis].attribute();
    layer.terms_per_row = extent % source.rows == 0 ? extent / source.rows : 1;
    layer.rows = extent / layer.terms_per_row;
    layer.row_bytes = element_estimate(node.shape) * size_of(node.accumulator_type);
    return true;
  }

  /// What comes before the first convolution of a channels-first model has its rows along an inner axis.
  void turn_sources(const Layer& layer) {
    const Node& node = graph_[layer.id];
    if (!gives_rows(&layer) || (node.tile.empty() && !layer.is_turned)) return;
    const auto picks_row = [&](const Expr& index) { return contains(index, node.axes()[layer.axis]); };
    for (const Expr& read : node.reads()) {
      Layer* source = layer_of(tensor_of(read));
      if (!gives_rows(source) || source->is_concat || !graph_[source->id].tile.empty()) continue;
      const auto index = std::ranges::find_if(read.args(), picks_row);
      if (index == read.args().end() || index - read.args().begin() <= source->axis) continue;
      set_axis(*source, static_cast<int>(index - read.args().begin()));
      source->is_turned = true;
    }
  }

  void find_needs(const Layer& source, Use& use) const {
    const Layer& reader = layers_[use.reader];
    if (!gives_rows(&source) || reader.rows == 0) return;
    const Node& node = graph_[reader.id];
    const Expr variable = (reader.terms_per_row > 0 ? node.reduction_axes() : node.axes())[reader.axis];
    std::vector<Expr> reads = node.reads();
    for (const TensorId part : node.operands) reads.push_back(element_of_part(graph_, part));

    const int64_t last = source.rows - 1;
    use.rows.assign(reader.rows, {last, 0});
    use.stride = Ratio::near(source.rows, reader.rows);
    for (const Expr& read : reads) {
      if (tensor_of(read) != source.id) continue;
      const Expr& index = read.arg(source.axis);
      const int64_t length = std::max<int64_t>(reader.terms_per_row, 1);
      for (size_t row = 0; const Interval& range : ranges_of(index, variable, reader.rows, length)) {
        Interval& needed = use.rows[row++];
        needed = {std::clamp<int64_t>(range.min, 0, needed.min), std::clamp(range.max, needed.max, last)};
      }
      const int64_t stride = stride_of(index, variable).value_or(0).as_int().value_or(0);
      if (stride > 0) use.stride = {stride * length, 1};
    }
    use.is_row_for_row = reader.rows == source.rows;
    for (int64_t row = 0; row < reader.rows; ++row)
      use.is_row_for_row &= use.rows[row].min == row && use.rows[row].max == row;
    for (size_t row = 1, back = use.rows.size() - 1; back > 0; ++row, --back) {
      use.rows[row].max = std::max(use.rows[row].max, use.rows[row - 1].max);
      use.rows[back - 1].min = std::min(use.rows[back - 1].min, use.rows[back].min);
    }
  }

  const Graph& graph_;
  Schedule schedule_;
  const Setting& setting_;
  Layers layers_;
  std::map<TensorId, int> positions_;
};

}  // namespace

Ratio Ratio::near(int64_t a, int64_t b) {
  return a >= b ? Ratio{(a + b / 2) / b, 1} : Ratio{1, (b + a / 2) / a};
}

Ratio Ratio::operator*(const Ratio& other) const {
  const int64_t common = std::gcd(over * other.over, under * other.under);
  return {over * other.over / common, under * other.under / common};
}

std::vector<TensorId> scheduled_layers(const Graph& graph) {
  std::vector<TensorId> order = Schedule(graph).nodes_in(Schedule::kTop);
  std::erase_if(order, [&](TensorId id) {
    const NodeKind kind = graph[id].kind;
    return kind == NodeKind::Constant || kind == NodeKind::Reshape || kind == NodeKind::State;
  });
  std::ranges::stable_partition(order, [&](TensorId id) { return graph[id].kind == NodeKind::Input; });
  return order;
}

Layers describe_layers(const Graph& graph, const std::vector<TensorId>& order, const Setting& setting) {
  return Description(graph, order, setting).run();
}

Expr element_of_part(const Graph& graph, TensorId part) {
  const TensorId stored = behind_reshapes(graph, part);
  return read(graph, stored, reshape_indices(graph[part].axes(), graph[part].shape, graph[stored].shape));
}

}  // namespace ingot::passes::bands
