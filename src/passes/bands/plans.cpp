// Each run of neighbouring layers, at each of some rates, is priced as a band: its peak of memory, and its
// extra instructions. For a budget of memory, the fastest plan is then a shortest path through the layers,
// over the bands and whole layers that fit. Lowering the budget to just below each answer gives the next.
#include "passes/bands/plans.h"

#include <algorithm>
#include <limits>

#include "support/error.h"

namespace ingot::passes::bands {
namespace {

constexpr int kMostStages = 48;

/// A band, or a whole layer.
struct Option {
  Cut cut;
  int64_t bytes = 0;
  double time = 0;
};

/// Rows of the last layer for each iteration. With fewer than one, strided layers before it work in some
/// iterations only, and the first layers can go a row at a time.
std::vector<Ratio> rates_for(int64_t rows) {
  std::vector<Ratio> rates = {{1, 32}, {1, 16}, {1, 8}, {1, 4}, {1, 3}, {1, 2}};
  for (int64_t power = 1; power < rows; power *= 2) {
    for (int64_t count = power; count < std::min(2 * power, rows); count += std::max<int64_t>(power / 4, 1))
      rates.push_back({count, 1});
  }
  return rates;
}

class Search {
 public:
  Search(Layers layers, const Setting& setting)
      : layers_(std::make_shared<const Layers>(std::move(layers))),
        setting_(setting),
        lives_(layers_->size()) {
    const int count = static_cast<int>(layers_->size());
    for (int position = 0; const Layer& layer : *layers_) {
      Life& life = lives_[layer.home];
      life.first = std::min(life.first, position);
      life.last = std::max({life.last, position++, layer.uses.empty() ? 0 : layer.uses.back().reader});
      if (layer.is_result) life.last = count;
      life.is_pinned |= layer.is_pinned;
      model_time_ += layer.time;
    }
    for (int last = 0; last < count; ++last) {
      whole_bytes_.push_back(bytes_when_whole(last));
      options_.push_back({{last, last}, whole_bytes_.back()});
      if ((*layers_)[last].rows > 0) add_bands(last);
    }
  }

  void add_plans(std::vector<Plan>& plans) {
    while (std::optional<Plan> plan = fastest()) {
      std::erase_if(options_, [&](const Option& option) { return option.bytes >= plan->bytes; });
      plans.push_back(std::move(*plan));
      if (options_.empty()) return;
    }
  }

 private:
  /// Of a home and all that lies in it.
  struct Life {
    int first = std::numeric_limits<int>::max();
    int last = -1;
    bool is_pinned = false;
  };

  template <class Accept>
  int64_t live_bytes(int first, int last, Accept accept) const {
    int64_t bytes = 0;
    for (size_t home = 0; home < lives_.size(); ++home) {
      const Life& life = lives_[home];
      if (life.first <= last && life.last >= first && accept(life)) bytes += (*layers_)[home].bytes;
    }
    return bytes;
  }

  int64_t bytes_when_whole(int position) const {
    const Layer& layer = (*layers_)[position];
    const auto is_spent = [&](int source) { return lives_[source].last == position; };
    return live_bytes(position, position, [](const Life&) { return true; }) + layer.scratch_bytes -
           (std::ranges::any_of(layer.overwritable, is_spent) ? layer.bytes : 0);
  }

  void add_bands(int last) {
    std::vector<Band> bands;
    for (const Ratio& rate : rates_for((*layers_)[last].rows))
      bands.emplace_back(*layers_, setting_, last, rate);
    int64_t unbanded = 0;
    for (int first = last; first > last - kMostStages; --first) {
      std::erase_if(bands, [](Band& band) { return !band.grow(); });
      if (bands.empty()) return;
      unbanded = std::max(unbanded, whole_bytes_[first]);
      if (first == last) continue;
      const int64_t whole = live_bytes(first, last, [&](const Life& life) {
        return life.first < first || life.last > last || life.is_pinned;
      });
      if (whole < unbanded) add_best(bands, last, whole, unbanded);
    }
  }

  /// Of bands over the same layers, those that no other beats in both memory and time.
  void add_best(const std::vector<Band>& bands, int last, int64_t whole, int64_t unbanded) {
    std::vector<Option> options;
    for (Band band : bands) {
      const auto always_works = [](const Stage& stage) { return !(stage.pace.rate < Ratio()); };
      if (std::ranges::none_of(band.stages(), always_works)) continue;
      for (const bool shares : {false, true}) {
        if (shares) band.share_buffers();
        const Cut cut{band.first(), last, band.stages().back().pace.rate, shares};
        options.push_back({cut, whole + band.bytes(), band.extra_time()});
      }
    }
    std::ranges::stable_sort(options, {}, &Option::time);
    for (int64_t least = unbanded; const Option& option : options) {
      if (option.bytes >= least) continue;
      least = option.bytes;
      options_.push_back(option);
    }
  }

  std::optional<Plan> fastest() const {
    struct Path {
      double time = std::numeric_limits<double>::infinity();
      int64_t bytes = 0;
      const Option* last = nullptr;
    };
    std::vector<Path> paths(layers_->size() + 1);  // through so many layers
    paths.front().time = 0;
    for (const Option& option : options_) {
      const Path& before = paths[option.cut.first];
      const Path path{before.time + option.time, std::max(before.bytes, option.bytes), &option};
      if (Path& best = paths[option.cut.last + 1]; path.time < best.time) best = path;
    }
    if (!layers_->empty() && paths.back().last == nullptr) return {};
    Plan plan{paths.back().bytes, paths.back().time / model_time_, layers_, {}};
    for (const Option* option = paths.back().last; option != nullptr;
         option = paths[option->cut.first].last) {
      if (option->cut.first < option->cut.last) plan.cuts.insert(plan.cuts.begin(), option->cut);
    }
    return plan;
  }

  std::shared_ptr<const Layers> layers_;
  const Setting& setting_;
  std::vector<Life> lives_;
  std::vector<int64_t> whole_bytes_;
  std::vector<Option> options_;  ///< in the order of their last layers
  double model_time_ = 1;
};

}  // namespace

std::vector<Plan> find_plans(const ir::Graph& graph, const Setting& setting) {
  // The order that is best for whole layers may part those that would make a good band, so both are tried.
  const std::vector<ir::TensorId> scheduled = scheduled_layers(graph);
  Layers layers = describe_layers(graph, scheduled, setting);
  const std::vector<ir::TensorId> reordered = order_for_memory(layers);
  std::vector<Plan> all;
  Search(std::move(layers), setting).add_plans(all);
  if (reordered != scheduled) Search(describe_layers(graph, reordered, setting), setting).add_plans(all);

  std::ranges::stable_sort(all, {}, [](const Plan& plan) { return std::pair(plan.slowdown, plan.bytes); });
  std::vector<Plan> plans;
  for (Plan& plan : all) {
    if (plans.empty() || plan.bytes < plans.back().bytes) plans.push_back(std::move(plan));
  }
  return plans;
}

Origins apply_plan(ir::Graph& graph, const Plan& plan, const Setting& setting) {
  const Layers& layers = *plan.layers;
  Origins origins;
  int turn = 0;
  auto cut = plan.cuts.begin();
  for (int position = 0; position < std::ssize(layers); ++position) {
    if (cut == plan.cuts.end() || position < cut->first) {
      graph[layers[position].id].turn = ++turn;
      continue;
    }
    Band band(layers, setting, cut->last, cut->rate);
    while (band.first() > cut->first) INGOT_CHECK(band.grow());
    if (cut->shares_buffers) band.share_buffers();
    for (const ir::TensorId id : form_loop(graph, band, origins)) graph[id].turn = ++turn;
    position = cut++->last;
  }
  return origins;
}

}  // namespace ingot::passes::bands
