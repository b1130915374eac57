#pragma once

#include "driver/tune/tune.h"
#include "support/process.h"

namespace ingot::driver {

struct Candidate {
  std::filesystem::path package;
  target::KernelConfigs overrides;
  target::TunableKernels kernels;
};

/// Builds one model in several ways, and compares them. Whatever fails, or gives other results than the
/// untuned build, is a TrialFailure.
class Lab {
 public:
  /// Builds and runs the untuned model.
  Lab(const TuneRequest& request, Progress& progress);

  const Candidate& untuned() const { return untuned_; }
  const Measurement& untuned_measurement() const { return reference_; }
  int threads() const { return request_.run.threads; }
  size_t devices() const { return machines_.size(); }
  /// About how long it takes to build so many candidates and to measure so many times.
  double seconds_for(int builds, int measurements) const;

  /// It takes the place of an earlier one of that name.
  Candidate build(const std::string& name, const target::KernelConfigs& overrides) const;
  void check(const Candidate& candidate) const { measure_checked(candidate, false, 0); }
  /// Each layer's least time in each of the two, which take turns. Devices may profile at the same time.
  std::pair<LayerTimes, LayerTimes> profile(const Candidate& first, const Candidate& second, int rounds,
                                            size_t device = 0) const;

  struct Race {
    double champion_ms = 0;
    double speedup = 1;   ///< the challenger's: the median over the rounds
    bool is_won = false;  ///< by the challenger, clearly and in most rounds
  };
  /// Times whole inferences, without a profile.
  Race race(const Candidate& champion, const Candidate& challenger, int rounds) const;

 private:
  void check_inputs() const;
  void prepare_devices(Progress& progress);
  Measurement measure_checked(const Candidate& candidate, bool profiles, size_t device) const;
  TimeLimit limit_for(double usual_seconds) const;

  TuneRequest request_;
  std::vector<std::shared_ptr<remote::Machine>> machines_;  ///< for each device; null for this machine
  TemporaryFolder folder_;
  Candidate untuned_;
  Measurement reference_;
  double tolerance_ = 0;
  double build_seconds_ = 0;
  double measure_seconds_ = 0;
};

}  // namespace ingot::driver
