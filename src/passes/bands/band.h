// A band: neighbouring layers that run in one loop, each computing a few more of its rows in an iteration.
// Every row is computed once, and is kept only while a later one of another layer needs it.
#pragma once

#include <deque>

#include "passes/bands/layers.h"

namespace ingot::passes::bands {

/// A layer's progress, which runs on before its first row and after its last.
struct Pace {
  Ratio rate;  ///< rows for each iteration
  int64_t lead = 0;

  int64_t rows_before(int64_t iteration) const;
  /// The first iteration before which so many rows are done.
  int64_t reaching(int64_t rows) const;
};

/// Where a stage's rows go.
enum class Keeping : uint8_t {
  Passed,    ///< to readers that are done with them in the same iteration
  Part,      ///< into those of a Concat
  Whole,     ///< into the whole tensor, which outlasts the band
  Resident,  ///< after the carried rows, in a buffer of its own, in which they slide down
  Staged,    ///< the same in shared memory, to and from which the carried rows are copied
  Reduced,   ///< nowhere: the stage adds those of its source to accumulators
};

struct Stage {
  const Layer* layer = nullptr;
  Pace pace;
  int64_t carried_rows = 0;
  Keeping keeping = Keeping::Passed;

  /// It works from iteration `start` to before `finish`.
  int64_t start() const { return pace.reaching(1) - 1; }
  int64_t finish() const { return pace.reaching(layer->rows); }
  int64_t calls() const { return std::min(finish() - start(), layer->rows); }
  int64_t new_rows() const { return std::min(pace.rate.rounded_up(), layer->rows); }
};

/// It grows backwards from its last layer, since each stage works as late as its readers allow.
class Band {
 public:
  /// An empty one, whose last layer will compute `rate` rows for each iteration.
  Band(const Layers& layers, const Setting& setting, int last, Ratio rate)
      : layers_(&layers), setting_(&setting), first_(last + 1), last_(last), rate_(rate) {}

  /// Takes in the layer before the first, if that can be done.
  bool grow();
  /// Makes stages Staged where that lowers `bytes`, at the price of twice the copying.
  void share_buffers();

  int first() const { return first_; }
  const std::deque<Stage>& stages() const { return stages_; }
  const Stage& at(int position) const { return stages_[position - first_]; }
  /// The peak of what it needs, beside whole tensors.
  int64_t bytes() const;
  /// The instructions that it takes beyond those of the whole layers.
  double extra_time() const;

 private:
  std::span<const Use> uses_inside(const Layer& layer) const;
  Pace latest_pace(const Layer& layer) const;
  void choose_keeping(Stage& stage) const;
  void hasten_reader(const Use& use);
  int64_t buffer_bytes(const Stage& stage, int64_t rows) const;

  const Layers* layers_;
  const Setting* setting_;
  int first_;
  int last_;
  Ratio rate_;
  std::deque<Stage> stages_;
};

/// Of a node that computes some rows of a layer.
struct Origin {
  ir::TensorId layer = 0;
  int64_t calls = 1;
};
using Origins = std::map<ir::TensorId, Origin>;

/// Rewrites the stages as a Loop. Returns the nodes that it adds or redefines, in the order in which they
/// must run.
std::vector<ir::TensorId> form_loop(ir::Graph& graph, const Band& band, Origins& origins);

}  // namespace ingot::passes::bands
