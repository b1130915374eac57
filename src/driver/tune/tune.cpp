// Trials (see search.h) only nominate. `compile` uses a configuration once the whole model, built with all
// the nominees, has beaten the untuned one and what was confirmed before.
#include "driver/tune/tune.h"

#include <algorithm>
#include <deque>
#include <future>

#include "driver/remote/address.h"
#include "driver/tune/lab.h"
#include "driver/tune/records.h"
#include "driver/tune/tasks.h"
#include "runtime/stopwatch.h"
#include "support/interruption.h"

namespace ingot::driver {
namespace {

using target::KernelConfig;
using target::KernelConfigs;
using Verdict = Record::Verdict;

constexpr int kMostTrialRounds = 3;
constexpr int kSiftingRounds = 3;
constexpr int kRaceRounds = 9;

void check_request(const TuneRequest& request) {
  if (request.compile.options.configuration.target.is_c) {
    refuse(
        "ingot does not tune target c, whose tiles follow from the core's registers; compare `--optimize "
        "speed`, `ram` and `flash` with `ingot run --device qemu`");
  }
  for (const std::string& device : request.devices) {
    const bool is_remote = remote::is_remote(device);
    if (!is_remote && request.devices.size() > 1)
      refuse("several devices must all be remote, and '{}' is not; this machine builds the candidates",
             device);
    if ((is_remote ? remote::parse_address(device).device : device) == "qemu")
      refuse(
          "an emulator's times say nothing of a real CPU's; tune on the machine that is to run the model, or "
          "with --device ssh://HOST");
  }
  refuse_overwriting(request.compile.model.path, request.records);
}

KernelConfig override_of(const KernelConfigs& overrides, const std::string& key) {
  return overrides.contains(key) ? overrides.at(key) : KernelConfig();
}

/// Without those of other models, and of algorithms that are not in use.
Candidate trimmed(Candidate candidate) {
  std::erase_if(candidate.overrides,
                [&](const auto& entry) { return !candidate.kernels.contains(entry.first); });
  return candidate;
}

/// A gain in another round may have replaced a kernel.
void drop_replaced(const Search& search, KernelConfigs& changes) {
  std::erase_if(changes, [&](const auto& change) { return !search.kernels().contains(change.first); });
}

/// One build with several changes, and its times beside the baseline's.
struct Round {
  KernelConfigs changes;
  Candidate candidate;
  std::future<std::pair<LayerTimes, LayerTimes>> times;
};

class Tuner {
 public:
  Tuner(const TuneRequest& request, Progress& progress)
      : request_(request),
        progress_(progress),
        target_(request.compile.options.configuration.target),
        lab_(request, progress) {}

  TuneResult run() {
    std::optional<std::set<std::string>> layers;
    if (request_.tasks != "all") layers = layers_of_tasks(request_.tasks, lab_.untuned().kernels);
    load_records();
    const Candidate baseline = build_or_untuned("baseline", history_.most_promising(target_.text));
    Search search(baseline.kernels, baseline.overrides, lab_.untuned_measurement().layers,
                  {target_.vector_registers, lab_.threads()});
    if (layers) search.keep_to(*layers);
    if (request_.early_stopping > 0) search.stop_early(request_.early_stopping);
    for (const Record& record : history_.all) {
      if (record.target == target_.text && record.threads == lab_.threads() &&
          record.verdict != Verdict::Confirmed)
        search.note_tried(record.kernel, record.config);
    }
    run_trials(search, baseline);
    progress_.stage("confirming the gains in the whole model");
    confirm(search.overrides());
    result_.threads = lab_.threads();
    result_.seconds = seconds();
    return result_;
  }

 private:
  double seconds() const { return stopwatch_.milliseconds() / 1000; }

  void load_records() {
    std::vector<std::string> notices;
    const std::filesystem::path& prior = request_.prior_records;
    if (!prior.empty()) history_ = read_records(prior, notices);
    notices.clear();  // the compiler has given them
    const Records own = open_records(request_.records, notices);
    written_ = own.most_promising(target_.text);
    written_confirmed_ = own.confirmed(target_.text);
    history_.all.insert(history_.all.end(), own.all.begin(), own.all.end());
    for (const std::string& notice : notices) progress_.notice(notice);
  }

  Record record(const std::string& key, const KernelConfig& config, Verdict verdict, double speedup) const {
    return {target_.text, key, descriptions_.at(key), lab_.threads(), config, verdict, speedup};
  }

  Candidate build(const std::string& name, const KernelConfigs& overrides) {
    Candidate candidate = lab_.build(name, overrides);
    for (const auto& [key, kernel] : candidate.kernels) descriptions_[key] = kernel.description;
    return candidate;
  }

  /// For overrides from records, which may have been made for another model or by hand.
  Candidate build_or_untuned(const std::string& name, const KernelConfigs& overrides) {
    try {
      Candidate candidate = build(name, overrides);
      if (!overrides.empty()) lab_.check(candidate);
      return candidate;
    } catch (const TrialFailure& failure) {
      progress_.notice(
          fmt::format("starting afresh, since the recorded configurations fail: {}", failure.what()));
      return build(name, {});
    }
  }

  void show_progress(const Search& search) {
    progress_.stage(
        fmt::format("tuning: {} trials, about {:.2f}x", result_.trials, search.estimated_speedup()),
        request_.seconds);
    for (int second = 1; second <= seconds(); ++second) progress_.advance();
  }

  void run_trials(Search& search, const Candidate& baseline) {
    const int races = history_.confirmed(target_.text).empty() ? 1 : 2;
    const double budget =
        request_.seconds - lab_.seconds_for(1 + races, 2 * (kSiftingRounds + races * kRaceRounds));
    for (double last = 0; result_.trials < request_.trials && (last == 0 || seconds() + last < budget);) {
      show_progress(search);
      const double start = seconds();
      const std::vector<KernelConfigs> next = next_changes(search);
      if (next.empty()) return;
      std::vector<Round> rounds = build_rounds(search, next);
      // Measuring may take as long as building did.
      const int turns =
          std::clamp(static_cast<int>(lab_.seconds_for(1, 0) / lab_.seconds_for(0, 2)), 1, kMostTrialRounds);
      // Building and local measuring fork, so no other thread may run beside them.
      const std::launch policy = rounds.size() > 1 ? std::launch::async : std::launch::deferred;
      for (size_t device = 0; Round & round : rounds) {
        round.times = std::async(policy, &Lab::profile, &lab_, std::cref(round.candidate),
                                 std::cref(baseline), turns, device++);
      }
      for (Round& round : rounds) judge(search, round);
      last = seconds() - start;
    }
  }

  /// One for each device, while there is something to try.
  std::vector<KernelConfigs> next_changes(Search& search) {
    std::vector<KernelConfigs> next;
    for (int64_t left = request_.trials - result_.trials; left > 0 && next.size() < lab_.devices();) {
      if (suspects_.empty()) suspects_.push_back(search.propose(left));
      KernelConfigs changes = std::move(suspects_.front());
      suspects_.pop_front();
      if (changes.empty()) break;
      left -= std::ssize(changes);
      next.push_back(std::move(changes));
    }
    return next;
  }

  std::vector<Round> build_rounds(const Search& search, const std::vector<KernelConfigs>& next) {
    std::vector<Round> rounds;
    for (KernelConfigs changes : next) {
      drop_replaced(search, changes);
      try {
        rounds.push_back(
            {changes, build(fmt::format("candidate-{}", rounds.size()), search.overrides(changes))});
      } catch (const TrialFailure& failure) {
        blame(changes, failure);
      }
    }
    return rounds;
  }

  void judge(Search& search, Round& round) {
    KernelConfigs& changes = round.changes;
    std::vector<Record> records;
    try {
      const auto [times, baseline_times] = round.times.get();
      drop_replaced(search, changes);
      for (const auto& [key, speedup] :
           search.judge(changes, round.candidate.kernels, times, baseline_times)) {
        const bool gains = speedup >= Search::kLeastSpeedup;
        records.push_back(record(key, changes.at(key), gains ? Verdict::Faster : Verdict::Slower, speedup));
        if (gains) written_[key] = written_[key].with(changes.at(key));
        ++result_.trials;
      }
    } catch (const TrialFailure& failure) {
      blame(changes, failure);
    }
    append_records(request_.records, records);
  }

  /// When a round fails, its halves are tried, until the change to blame is alone.
  void blame(const KernelConfigs& changes, const TrialFailure& failure) {
    if (changes.size() != 1) {
      const auto middle = std::next(changes.begin(), std::ssize(changes) / 2);
      suspects_.insert(suspects_.end(), {{changes.begin(), middle}, {middle, changes.end()}});
      return;
    }
    const auto& [key, change] = *changes.begin();
    progress_.notice(
        fmt::format("dropping {} for {}: {}", to_text(change), descriptions_.at(key), failure.what()));
    append_records(request_.records, {record(key, change, Verdict::Failed, 0)});
    ++result_.trials;
    ++result_.failures;
  }

  /// Without the overrides whose gain does not show a second time.
  Candidate sift(const KernelConfigs& nominees) {
    Candidate candidate = trimmed(build("candidate", nominees));
    if (candidate.overrides.empty()) return candidate;
    const auto times = lab_.profile(candidate, lab_.untuned(), kSiftingRounds);
    const size_t dropped = std::erase_if(candidate.overrides, [&](const auto& entry) {
      const target::TunableKernel& kernel = candidate.kernels.at(entry.first);
      return time_of(kernel, times.first) * Search::kLeastSpeedup > time_of(kernel, times.second);
    });
    return dropped == 0 ? candidate : trimmed(build("candidate", candidate.overrides));
  }

  void confirm(const KernelConfigs& nominees) {
    Candidate champion = lab_.untuned();
    result_.tuned_ms = result_.untuned_ms = lab_.untuned_measurement().ms;
    const auto challenge = [&](const std::function<Candidate()>& make) {
      try {
        const Candidate challenger = make();
        if (challenger.overrides.empty() || challenger.overrides == champion.overrides) return;
        const Lab::Race race = lab_.race(champion, challenger, kRaceRounds);
        if (champion.overrides.empty()) result_.tuned_ms = result_.untuned_ms = race.champion_ms;
        if (!race.is_won) return;
        result_.tuned_ms /= race.speedup;
        champion = challenger;
      } catch (const TrialFailure& failure) {
        progress_.notice(fmt::format("dropping configurations that fail together: {}", failure.what()));
      }
    };
    challenge([&] { return trimmed(build("earlier", history_.confirmed(target_.text))); });
    challenge([&] { return sift(nominees); });
    write_verdicts(champion);
  }

  /// The file is left with the champion's overrides for this model's kernels, and no others.
  void write_verdicts(const Candidate& champion) {
    std::vector<Record> records;
    for (const auto& [key, description] : descriptions_) {
      const KernelConfig config = override_of(champion.overrides, key);
      if (config != override_of(written_, key) || config != override_of(written_confirmed_, key))
        records.push_back(record(key, config, Verdict::Confirmed, result_.untuned_ms / result_.tuned_ms));
      if (config != KernelConfig()) {
        const double us = time_of(champion.kernels.at(key), lab_.untuned_measurement().layers);
        result_.tasks.push_back({description, config, us});
      }
    }
    append_records(request_.records, records);
    std::ranges::sort(result_.tasks, std::greater(), &Task::untuned_us);
  }

  const runtime::Stopwatch stopwatch_;
  const TuneRequest& request_;
  Progress& progress_;
  const target::Target& target_;
  Lab lab_;
  Records history_;                  ///< the prior records, then those of the file that is written
  KernelConfigs written_;            ///< where a search would go on from that file
  KernelConfigs written_confirmed_;  ///< and what `compile` would take from it
  std::map<std::string, std::string> descriptions_;  ///< of the kernels of every build
  std::deque<KernelConfigs> suspects_;               ///< the halves of rounds that failed
  TuneResult result_;
};

}  // namespace

TuneResult tune(const TuneRequest& request, Progress& progress) {
  check_request(request);
  const DeferredInterruption interruption;
  return Tuner(request, progress).run();
}

std::vector<Task> list_tasks(const TuneRequest& request, Progress& progress) {
  check_request(request);
  const DeferredInterruption interruption;
  const Lab lab(request, progress);
  std::vector<Task> tasks;
  for (const target::TunableKernel& kernel : in_task_order(lab.untuned().kernels))
    tasks.push_back({kernel.description, kernel.config, time_of(kernel, lab.untuned_measurement().layers)});
  return tasks;
}

}  // namespace ingot::driver
