#include "driver/tune/search.h"

#include <gmock/gmock.h>

namespace ingot::driver {
namespace {

using target::KernelConfig;
using target::KernelConfigs;

/// A model on paper. Layer "a" is a convolution that may turn into Winograd's products, and "b" is a matmul.
struct PaperModel {
  explicit PaperModel(const KernelConfigs& overrides, double drift = 1) {
    const auto add = [&](const std::string& key, const std::string& layer, const KernelConfig& usual) {
      const KernelConfig config = overrides.contains(key) ? usual.with(overrides.at(key)) : usual;
      kernels[key] = {key, {layer}, config, {.winograd = 4, .rows = 96, .vectors = 4}};
      return config;
    };
    const auto tile_time = [](const KernelConfig& tile) {
      return 100 + 100.0 / static_cast<double>(tile.rows) + 100.0 / static_cast<double>(tile.vectors);
    };
    times["a"] = add("convolution", "a", {.winograd = 0}).winograd != 2
                     ? 400
                     : tile_time(add("products", "a", {.rows = 1, .vectors = 1}));
    const KernelConfig matmul = add("matmul", "b", {.rows = 1, .vectors = 1, .prefetch = 0});
    times["b"] = tile_time(matmul) * (matmul.prefetch == 1 ? 2 : 1);
    for (auto& [layer, us] : times) us *= drift;
  }

  target::TunableKernels kernels;
  LayerTimes times;
};

Search new_search() {
  const PaperModel baseline({});
  return {baseline.kernels, {}, baseline.times, {.vector_registers = 32}};
}

/// The machine gets faster in each round, which alone would make every candidate a winner.
std::vector<KernelConfigs> run_to_the_end(Search& search) {
  std::vector<KernelConfigs> rounds;
  for (double drift = 1; !rounds.emplace_back(search.propose(10)).empty(); drift *= 0.4) {
    const PaperModel candidate(search.overrides(rounds.back()), drift);
    search.judge(rounds.back(), candidate.kernels, candidate.times, PaperModel({}, drift).times);
  }
  rounds.pop_back();
  return rounds;
}

TEST(Search, FindsTheBestDespiteDriftAndTunesTheKernelsThatAppear) {
  Search search = new_search();
  run_to_the_end(search);
  const KernelConfig tile{.rows = 6, .vectors = 4};
  EXPECT_EQ(search.overrides(),
            KernelConfigs({{"convolution", {.winograd = 2}}, {"products", tile}, {"matmul", tile}}));
  EXPECT_NEAR(search.estimated_speedup(), 700 / (2 * PaperModel(search.overrides()).times["b"]), 1e-9);
}

TEST(Search, ChangesKernelsTogetherUnlessTheyShareALayer) {
  Search search = new_search();
  const std::vector<KernelConfigs> rounds = run_to_the_end(search);
  EXPECT_EQ(rounds.front().size(), 2);
  for (const KernelConfigs& changes : rounds)
    EXPECT_FALSE(changes.contains("convolution") && changes.contains("products"));
}

TEST(Search, KeepsToItsLayersAndRepeatsNoTrial) {
  Search search = new_search();
  search.keep_to({"a"});
  search.note_tried("convolution", {.winograd = 2});
  EXPECT_THAT(run_to_the_end(search), testing::ElementsAre(KernelConfigs{{"convolution", {.winograd = 4}}}));
}

TEST(Search, IsNotMisledByADisturbedBaseline) {
  Search search = new_search();
  search.keep_to({"b"});
  const PaperModel baseline({});
  search.judge(search.propose(1), baseline.kernels, baseline.times, baseline.times);
  search.judge(search.propose(1), baseline.kernels, PaperModel({}, 1.5).times, PaperModel({}, 3).times);
  EXPECT_THAT(search.overrides(), testing::IsEmpty());
}

TEST(Search, StopsEarly) {
  Search search = new_search();
  search.keep_to({"b"});
  search.stop_early(2);
  EXPECT_EQ(run_to_the_end(search).size(), 3);  // the first gains
}

}  // namespace
}  // namespace ingot::driver
