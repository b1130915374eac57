// Rates follow from strides, but only as a guess. Leads and carried rows are then found by going through the
// iterations, so a band is right whatever its layers read, and one that reads oddly is merely too costly.
#include "passes/bands/band.h"

#include <algorithm>
#include <limits>

#include "ir/semantics.h"

namespace ingot::passes::bands {
namespace {

/// Instructions to call a kernel, with the host's counting of rows; and to call a copy.
constexpr double kCallTime = 80;
constexpr double kCopyCallTime = 40;
/// A pixel that does not fill a tile takes this much longer.
constexpr double kRaggedSlowdown = 0.5;
/// So does a window that has to test its rows for padding against one more variable.
constexpr double kWindowSlowdown = 0.08;
/// These bound the time to plan, and keep the host's arithmetic small.
constexpr int64_t kMostIterations = 512;
constexpr int64_t kMostRateTerm = 1 << 16;

int64_t carried_bytes(const Stage& stage) { return stage.carried_rows * stage.layer->row_bytes; }

}  // namespace

int64_t Pace::rows_before(int64_t iteration) const {
  return ir::floor_divide(iteration * rate.over + lead, rate.under);
}

int64_t Pace::reaching(int64_t rows) const { return -ir::floor_divide(lead - rows * rate.under, rate.over); }

std::span<const Use> Band::uses_inside(const Layer& layer) const {
  return {layer.uses.begin(), std::ranges::upper_bound(layer.uses, last_, {}, &Use::reader)};
}

Pace Band::latest_pace(const Layer& layer) const {
  const std::span<const Use> uses = uses_inside(layer);
  if (uses.empty()) return {rate_ * Ratio::near(layer.rows, (*layers_)[last_].rows)};
  if (uses.size() == 1 && uses.front().is_row_for_row) return at(uses.front().reader).pace;
  Pace pace{{0, 1}, std::numeric_limits<int64_t>::min()};
  for (const Use& use : uses) pace.rate = std::max(pace.rate, at(use.reader).pace.rate * use.stride);
  for (const Use& use : uses) {
    const Stage& reader = at(use.reader);
    for (int64_t i = reader.start() + 1, finish = reader.finish(); i <= finish; ++i) {
      const int64_t needed = use.rows[std::min(reader.pace.rows_before(i), reader.layer->rows) - 1].max + 1;
      pace.lead = std::max(pace.lead, needed * pace.rate.under - i * pace.rate.over);
    }
  }
  return pace;
}

void Band::choose_keeping(Stage& stage) const {
  const Layer& layer = *stage.layer;
  const std::span<const Use> uses = uses_inside(layer);
  stage.carried_rows = 0;
  if (layer.terms_per_row > 0 || layer.is_result || layer.is_pinned || uses.size() < layer.uses.size()) {
    stage.keeping = layer.terms_per_row > 0 ? Keeping::Reduced : Keeping::Whole;
    return;
  }
  for (const Use& use : uses) {
    const Stage& reader = at(use.reader);
    for (int64_t i = reader.start(), finish = reader.finish(); i < finish; ++i) {
      const int64_t oldest = use.rows[std::max<int64_t>(reader.pace.rows_before(i), 0)].min;
      stage.carried_rows = std::max(stage.carried_rows, stage.pace.rows_before(i) - oldest);
    }
  }
  const bool is_part =
      uses.size() == 1 && uses.front().is_row_for_row && at(uses.front().reader).layer->is_concat;
  stage.keeping = stage.carried_rows > 0 ? Keeping::Resident : is_part ? Keeping::Part : Keeping::Passed;
}

/// A shortcut that shrinks the first stage's rows does better to run early, and have its own rows wait.
void Band::hasten_reader(const Use& use) {
  Stage& source = stages_.front();
  Stage& reader = stages_[use.reader - first_];
  if (reader.layer->sources.size() > 1 || reader.layer->is_concat || reader.keeping == Keeping::Part) return;
  const std::pair before(source, reader);
  const Ratio rate = reader.pace.rate;
  reader.pace.lead = std::numeric_limits<int64_t>::max();
  for (int64_t i = source.start(), finish = source.finish(); i < finish; ++i) {
    const int64_t ready =
        std::ranges::lower_bound(use.rows, source.pace.rows_before(i), {}, &ir::Interval::max) -
        use.rows.begin();
    reader.pace.lead = std::min(reader.pace.lead, (ready + 1) * rate.under - 1 - i * rate.over);
  }
  if (reader.pace.lead > before.second.pace.lead) {
    choose_keeping(source);
    choose_keeping(reader);
    const int64_t saving = carried_bytes(before.first) + carried_bytes(before.second) -
                           carried_bytes(source) - carried_bytes(reader);
    if (saving > 0) return;
  }
  std::tie(source, reader) = before;
}

bool Band::grow() {
  if (first_ == 0) return false;
  const Layer& layer = (*layers_)[first_ - 1];
  if (layer.rows == 0 || (layer.terms_per_row > 0 && !stages_.empty())) return false;
  Stage stage{&layer, latest_pace(layer)};
  if (std::max(stage.pace.rate.over, stage.pace.rate.under) > kMostRateTerm ||
      stage.finish() - stage.start() > kMostIterations || std::abs(stage.start()) > kMostIterations) {
    return false;
  }
  choose_keeping(stage);
  if (stage.keeping == Keeping::Whole && layer.is_turned) return false;
  stages_.push_front(stage);
  --first_;
  if (const std::span<const Use> uses = uses_inside(layer); uses.size() > 1) {
    for (const Use& use : uses) hasten_reader(use);
  }
  return true;
}

int64_t Band::buffer_bytes(const Stage& stage, int64_t rows) const {
  return setting_->aligned(rows * stage.layer->row_bytes);
}

int64_t Band::bytes() const {
  int64_t lasting = 0;
  std::vector<int64_t> changes(stages_.size() + 1);  // in what the stages share
  std::vector<size_t> begins(stages_.size(), stages_.size());
  for (size_t step = 0; step < stages_.size(); ++step) {
    const Stage& stage = stages_[step];
    const int64_t carried = std::min(stage.carried_rows, stage.layer->rows);
    const int64_t window = buffer_bytes(stage, carried + stage.new_rows());
    begins[step] = std::min(begins[step], step);
    changes[step] += stage.layer->scratch_bytes;
    changes[step + 1] -= stage.layer->scratch_bytes;
    if (stage.keeping == Keeping::Reduced) lasting += buffer_bytes(stage, 1);
    if (stage.keeping == Keeping::Resident) lasting += window;
    if (stage.keeping == Keeping::Staged) lasting += buffer_bytes(stage, carried);
    if (stage.keeping == Keeping::Reduced || stage.keeping == Keeping::Resident ||
        stage.keeping == Keeping::Whole)
      continue;
    const size_t end = stage.layer->uses.back().reader - first_;
    if (stage.keeping == Keeping::Part) {
      begins[end] = std::min(begins[end], begins[step]);
    } else {
      changes[begins[step]] += window;
      changes[end + 1] -= window;
    }
  }
  int64_t shared = 0;
  int64_t peak = 0;
  for (const int64_t change : changes) peak = std::max(peak, shared += change);
  return lasting + peak;
}

void Band::share_buffers() {
  std::vector<Stage*> windows;
  for (Stage& stage : stages_) {
    if (stage.keeping == Keeping::Resident) windows.emplace_back(&stage)->keeping = Keeping::Staged;
  }
  std::ranges::stable_sort(windows, {},
                           [&](const Stage* stage) { return buffer_bytes(*stage, stage->new_rows()); });
  int64_t least = bytes();
  for (Stage* stage : windows) {
    stage->keeping = Keeping::Resident;
    const int64_t resident = bytes();
    if (resident > least) stage->keeping = Keeping::Staged;
    least = std::min(least, resident);
  }
}

double Band::extra_time() const {
  double time = 0;
  for (const Stage& stage : stages_) {
    const Layer& layer = *stage.layer;
    const int64_t iterations = stage.finish() - stage.start();
    const int64_t ragged = stage.new_rows() * layer.pixels_per_row % layer.pixels_per_tile;
    const double pixel_time = layer.time / static_cast<double>(layer.rows * layer.pixels_per_row);
    const double merging = stage.keeping == Keeping::Reduced ? static_cast<double>(layer.row_bytes) : 0;
    time += static_cast<double>(stage.calls()) *
            (kCallTime + merging + static_cast<double>(ragged) * pixel_time * kRaggedSlowdown);
    if (layer.is_window) time += layer.time * kWindowSlowdown;

    const int copies = stage.keeping == Keeping::Staged ? 2 : stage.keeping == Keeping::Resident ? 1 : 0;
    const auto bytes = static_cast<double>(std::min(stage.carried_rows, layer.rows) * layer.row_bytes);
    time += static_cast<double>(iterations * copies) * (kCopyCallTime + bytes * setting_->times.copied_byte);
    for (const Use& use : uses_inside(layer)) {
      if (at(use.reader).layer->is_concat && stage.keeping != Keeping::Part)
        time += static_cast<double>(layer.rows * layer.row_bytes) * setting_->times.copied_byte;
    }
  }
  return time;
}

}  // namespace ingot::passes::bands
