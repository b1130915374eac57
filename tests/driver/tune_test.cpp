// Real builds, with a device that lies, crashes or hangs. No real time decides anything.
#include "driver/tune/tune.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "driver/tune/records.h"
#include "fixtures/folder.h"

namespace ingot::driver {
namespace {

using Verdict = Record::Verdict;

/// Two matmuls of different shapes.
ir::Graph two_layers() {
  ir::Graph graph;
  ir::Tensor x = graph.input("x", ir::DType::F32, {5, 8});
  for (const int64_t channels : {40, 24}) {
    graph.current_layers = {fmt::format("dense{}", channels)};
    const ir::Tensor w = graph.input(fmt::format("w{}", channels), ir::DType::F32, {x.dim(1), channels});
    x = graph.contract(
        {5, channels}, ir::DType::F32, {x.dim(1)},
        [&](const ir::Indices& i, const ir::Indices& r) { return x({i[0], r[0]}); },
        [&](const ir::Indices& i, const ir::Indices& r) { return w({r[0], i[1]}); });
  }
  graph.outputs.push_back({"y", x.id()});
  return graph;
}

class Tuning : public testing::Test {
 protected:
  /// The untuned model takes 1 ms, and each of its steps 1 us. `change` alters the results of any other.
  TuneResult tune_with(const std::function<void(RunResult&)>& change, int trials = 2, int timeout = 60) {
    TuneRequest request{.compile = {.model = {.path = "dense.onnx"}, .graph = two_layers()},
                        .run = {.threads = 1, .timeout_seconds = timeout},
                        .records = folder_ / "records.json",
                        .seconds = 600,
                        .trials = trials};
    request.runner = [&](const RunRequest& asked, Progress& progress) {
      RunResult result = run({.package = asked.package, .threads = 1}, progress);
      result.times_ms = {1};
      result.profile.assign(result.manifest.steps.size(), {.us = 1});
      if (asked.package.stem() != "untuned") change(result);
      return result;
    };
    Progress progress;
    return tune(request, progress);
  }

  Records records() const {
    std::vector<std::string> notices;
    return read_records(folder_ / "records.json", notices);
  }
  target::KernelConfigs confirmed() const { return records().confirmed(target::configure().target.text); }

  static auto taking(double step_us, double model_ms) {
    return [=](RunResult& result) {
      result.profile.assign(result.profile.size(), {.us = step_us});
      result.times_ms = {model_ms};
    };
  }

  void expect_only_failures(const TuneResult& result, int count) const {
    EXPECT_EQ(result.failures, count);
    EXPECT_EQ(std::ranges::count(records().all, Verdict::Failed, &Record::verdict), count);
    EXPECT_THAT(confirmed(), testing::IsEmpty());
  }

 private:
  fixtures::Folder folder_;
};

TEST_F(Tuning, ConfirmsWhatMakesTheModelFaster) {
  const TuneResult result = tune_with(taking(0.5, 0.5));
  EXPECT_EQ(result.untuned_ms / result.tuned_ms, 2);
  EXPECT_EQ(confirmed().size(), 2);
}

TEST_F(Tuning, DropsFasterKernelsThatMakeTheModelSlower) {
  const TuneResult result = tune_with(taking(0.5, 1.1));
  EXPECT_EQ(std::ranges::count(records().all, Verdict::Faster, &Record::verdict), 2);
  EXPECT_EQ(result.tuned_ms, result.untuned_ms);
  EXPECT_THAT(confirmed(), testing::IsEmpty());
}

TEST_F(Tuning, WithdrawsWhatNoLongerWins) {
  tune_with(taking(0.5, 0.5));
  tune_with(taking(1, 1.1));
  EXPECT_THAT(confirmed(), testing::IsEmpty());
}

TEST_F(Tuning, SurvivesCrashesAndBlamesEachChange) {
  expect_only_failures(tune_with([](RunResult&) { std::raise(SIGKILL); }), 2);
}

TEST_F(Tuning, SurvivesAHang) {
  expect_only_failures(tune_with([](RunResult&) { pause(); }, 1, 1), 1);
}

TEST_F(Tuning, RejectsWrongResultsHoweverFast) {
  const auto spoil = [](RunResult& result) {
    taking(0.5, 0.5)(result);
    result.outputs[0].data = Bytes::own(std::vector<std::byte>(result.outputs[0].data.size()));
  };
  expect_only_failures(tune_with(spoil), 2);
}

}  // namespace
}  // namespace ingot::driver
